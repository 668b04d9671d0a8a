"""The parts of a long-running worker, wired together."""

import logging
from collections.abc import Callable
from contextlib import closing

from streamnb.cli.common import Stop
from streamnb.cli.wiring import embedded_worker
from streamnb.config.settings import Settings
from streamnb.monitoring.monitor import Monitor
from streamnb.monitoring.routes import router
from streamnb.runtime.health import Health
from streamnb.runtime.inbox import Inbox
from streamnb.runtime.readers import start_readers
from streamnb.runtime.worker import Worker
from streamnb.serve.gateway import Gateway
from streamnb.serve.listeners import open_listeners

logger = logging.getLogger(__name__)
_IDLE_SECONDS = 0.1
_FINISH_SECONDS = 10  # for the deciding words that are still to be worked out at the end


def run_service(
    settings: Settings, stop: Stop, on_start: Callable[[], None] = lambda: None
) -> None:
    start_readers(settings.worker.readers)  # before any thread, because it forks
    inbox, health = Inbox(settings.worker.queue_requests), Health()
    monitor = Monitor(settings, health, inbox)
    health.on_latency = monitor.add_latency
    topics = sorted({own.topic for own in settings.inputs.values() if own.topic})
    if topics and not settings.kafka.brokers:
        logger.warning("without --kafka or kafka.brokers, %s will not be read", ", ".join(topics))

    def attach(worker: Worker) -> None:
        """Called once, on the worker's thread, when the worker exists."""
        monitor.attach(worker)
        logger.info(
            "started: the live page is at http://%s/; state: %s; spamd: %s; Kafka: %s",
            *(settings.http.address, settings.state),
            *(settings.spamd.address or "off", settings.kafka.brokers or "off"),
        )
        on_start()

    gateway = Gateway(settings, inbox, health)
    # The worker goes on after the signal, until the listeners have answered what they accepted.
    drained = Stop()
    listeners = open_listeners(
        gateway, [router(monitor, gateway)], stop=lambda: bool(stop), on_closed=drained.set
    )
    with closing(monitor), listeners, closing(inbox):
        if settings.kafka.brokers:
            from streamnb.cli.on_kafka import run_on_kafka  # an embedded worker needs no client

            run_on_kafka(settings, inbox, health, attach, drained)
        else:
            _run_embedded(settings, inbox, health, attach, drained)
        monitor.verdicts.finish(_FINISH_SECONDS)


def _run_embedded(
    settings: Settings, inbox: Inbox, health: Health, attach: Callable[[Worker], None], stop: Stop
) -> None:
    with embedded_worker(settings, inbox) as (_, worker, _):
        attach(worker)
        health.not_ready, health.can_score = None, True
        while not stop:
            inbox.serve(worker, 0 if worker.busy else _IDLE_SECONDS)
            worker.tick()
        health.not_ready = "stopping"
        inbox.serve(worker)
