"""kafka-python's clients with our settings, and what its errors mean."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from kafka import KafkaAdminClient, TopicPartition, errors

from streamnb.config.kafka import KafkaSettings
from streamnb.errors import StreamnbError
from streamnb.transport.kafka.client_patches import FastConsumer, Member, Network, Producer
from streamnb.transport.kafka.login import security_options

T = TypeVar("T")

RETRY_SECONDS = 0.2
# A broker that wakes from a pause still answers as the leader that it was, and lacks the newest
# records. So records count as lost only if they are still missing after this long.
DOUBT_SECONDS = 3
# Errors that may pass. A partition that has no leader for the moment shows as an unknown broker.
PASSING = (errors.RetriableError, errors.UnknownBrokerIdError, errors.BrokerNotAvailableError)
# The partition does not have, or no longer has, the records up to a consumer's position.
OUT_OF_RANGE = (errors.OffsetOutOfRangeError, errors.LogTruncationError)
_NO_LOGIN = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
    StreamnbError,  # there is no token
)
_FOR_EVER_MS = 2**31 - 1  # the watchdog decides when to give up, and not the clients
_MAX_RECORD_BYTES = 100 * 2**20  # a broker's default limit on a request


class _Complaints(logging.Handler):
    """The clients log a failed connection and try again. Only their log tells why it failed."""

    text = ""
    refusal: Exception | None = None  # of a login
    refused_at = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith("Connection failed"):
            self.text = record.getMessage()[:300]
        for argument in record.args or ():
            if isinstance(argument, _NO_LOGIN):
                self.refusal, self.refused_at = argument, time.monotonic()


class Consumer(FastConsumer):
    """For assigned partitions. While a broker is away it has nothing to tell, and goes on."""

    def fetch(self, milliseconds: int, most: int) -> dict[TopicPartition, list[Any]]:
        try:
            return dict(self.poll(milliseconds, max_records=most))
        except PASSING:
            time.sleep(RETRY_SECONDS)
            return {}

    def reached(self, partition: TopicPartition) -> int:
        """Its position, which also passes offsets that hold no record for us. 0 if not known."""
        try:
            return int(self.position(partition, 0) or 0)
        except PASSING:
            return 0


class Clients:
    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self.complaints = _Complaints(logging.WARNING)
        logger = logging.getLogger("kafka")
        logger.handlers, logger.propagate = [self.complaints], False
        logger.setLevel(logging.WARNING)
        self._options = security_options(settings) | {
            "bootstrap_servers": (settings.brokers or "").replace(" ", "").split(","),
            "client_id": "streamnb",
            "kafka_client": Network,
            "bootstrap_timeout_ms": None,  # with one, a silent address would use it all up
            "reconnect_backoff_max_ms": 1000,
            "request_timeout_ms": 10_000,  # about when a cluster gives up on a frozen broker
            "metadata_max_age_ms": 5000,
        }

    def admin(self) -> Any:
        return KafkaAdminClient(**self._options)

    def consumer(self, **options: Any) -> Consumer:
        """It never moves its position by itself, unless `options` let it."""
        ours = {
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "fetch_max_bytes": 8 * 2**20,
            "fetch_max_wait_ms": 50,
            "metrics_enabled": False,
        }
        return Consumer(**self._options | ours | options)

    def member(self, instance_id: str | None) -> Any:
        session_ms = int(self.settings.session_seconds * 1000)
        return Member(
            **self._options,
            group_id=self.settings.group,
            group_instance_id=instance_id,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 3),
            max_poll_interval_ms=2 * session_ms,
            enable_auto_commit=False,
            metrics_enabled=False,
        )

    def producer(self, batch_bytes: int) -> Any:
        """It sends a batch when that is full, or on `flush`."""
        compression = self.settings.compression
        return Producer(
            **self._options,
            enable_idempotence=True,
            compression_type=None if compression == "none" else compression,
            batch_size=batch_bytes,
            linger_ms=_FOR_EVER_MS // 2,
            max_request_size=_MAX_RECORD_BYTES,
            delivery_timeout_ms=_FOR_EVER_MS,
            metrics_enabled=False,
        )


def retrying(call: Callable[[], T]) -> T:
    """Repeat a call for as long as it fails in a way that may pass."""
    while True:
        try:
            return call()
        except PASSING:
            time.sleep(RETRY_SECONDS)


def explain(error: Exception, settings: KafkaSettings) -> StreamnbError:
    if isinstance(error, StreamnbError):
        return error
    advice = "See the brokers' logs, and start again."
    if isinstance(error, errors.SaslAuthenticationFailedError):
        tokens = settings.sasl_mechanism == "OAUTHBEARER"
        what = "the token" if tokens else "kafka.sasl_username and the password"
        advice = f"The login was refused: check kafka.sasl_mechanism and {what}."
    elif isinstance(error, errors.UnsupportedSaslMechanismError):
        advice = f"It takes no login by {settings.sasl_mechanism}: check kafka.sasl_mechanism."
    elif isinstance(error, errors.IllegalSaslStateError):
        advice = "This port takes no login: use another, or leave out kafka.sasl_mechanism."
    elif isinstance(error, errors.GroupAuthorizationFailedError):
        advice = f"A right is missing: grant Read on the group {settings.group}."
    elif isinstance(error, errors.AuthorizationError):
        advice = "A right is missing: grant those that docs/kafka.md lists."
    elif isinstance(error, errors.InvalidSessionTimeoutError):
        advice = "Set kafka.session_seconds within the brokers' bounds (by default 6 to 1,800)."
    elif isinstance(error, errors.InconsistentGroupProtocolError):
        advice = "Another program uses this consumer group: choose another kafka.group."
    elif isinstance(error, errors.FencedInstanceIdError):
        advice = "Another worker has the same kafka.instance_id: give each its own."
    return StreamnbError(f"Kafka at {settings.brokers} answered {str(error)[:300]}. {advice}")
