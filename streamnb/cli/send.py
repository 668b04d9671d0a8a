"""`streamnb send`: files or standard input in, records on the events topic out."""

from collections import Counter
from contextlib import suppress
from typing import Annotated

import typer

from streamnb.cli.common import ConfigFlag, InputsArgument, Stop, say
from streamnb.cli.inputs import progress, with_input_flags
from streamnb.config.settings import load_settings
from streamnb.errors import StreamnbError
from streamnb.evaluation.tables import count
from streamnb.transport.files import InputOptions, open_inputs


@with_input_flags
def send(
    options: InputOptions,
    inputs: InputsArgument = None,
    kafka: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="The brokers to send to.")
    ] = None,
    config: ConfigFlag = None,
) -> None:
    """Publish events to Kafka, keyed by id. Those that are not valid become dead letters."""
    stop = Stop.on_signals()
    from streamnb.transport.kafka.sender import Sender
    from streamnb.transport.kafka.watchdog import Interrupted

    settings = load_settings(config, kafka={"brokers": kafka})
    if not settings.kafka.brokers:
        raise StreamnbError("name the brokers with --kafka HOST:PORT, or in kafka.brokers")
    opened = open_inputs(inputs or [], options, settings)
    tally: Counter[str] = Counter()
    with suppress(Interrupted):
        sender = Sender(settings, lambda: bool(stop))
        for input in opened:
            with progress(input) as advance:
                for offsets, payloads in input.chunks(settings.worker.batch_size):
                    if stop:
                        raise Interrupted
                    letters = sender.send(input.origin, offsets, payloads)
                    for letter in letters:
                        say(f"{input.where(letter.offset)}: rejected: {letter.reason}")
                    tally.update(sent=len(offsets) - len(letters), rejected=len(letters))
                    advance(len(offsets))
    topic = settings.kafka.events
    say(f"{count(tally['sent'], 'event')} sent to {topic}, {tally['rejected']:,} rejected")
    raise typer.Exit(128 + stop.signal if stop else 1 if tally["rejected"] else 0)
