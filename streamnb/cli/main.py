"""The `streamnb` command. Each command imports what it needs when it runs, to start quickly."""

import logging
import os
import sys
from importlib import metadata
from io import TextIOWrapper
from typing import Annotated

import typer

from streamnb.cli import demo, evaluate, imap, inspect, run, send, serve, sources, upkeep
from streamnb.cli.common import say
from streamnb.errors import Rejected, StreamnbError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

app.command()(demo.demo)
app.command()(run.run)
app.command()(serve.serve)
app.command()(send.send)

for imap_command in imap.COMMANDS:
    app.command()(imap_command)

app.command()(evaluate.evaluate)
app.command()(inspect.inspect)
app.command()(sources.sources)

for command in upkeep.COMMANDS:
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"streamnb {metadata.version('streamnb')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A streaming naive Bayes classifier that can take any label back and is safe to kill."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses BLAS's idle threads
    if isinstance(sys.stdout, TextIOWrapper):  # a class may have letters that the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="streamnb: %(message)s", level=logging.WARNING)
    try:
        app(prog_name="streamnb")
    except (StreamnbError, Rejected, OSError) as error:
        say(f"streamnb: error: {error}")
        sys.exit(2)
