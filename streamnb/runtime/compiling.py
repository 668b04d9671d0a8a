"""Telling the user that kernels are being compiled: a line, and on a terminal a progress bar."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from numba.core import event as compiler
from numba.core.dispatcher import Dispatcher

if TYPE_CHECKING:
    from rich.progress import Progress

logger = logging.getLogger(__name__)


class Announcement(compiler.Listener):
    """numba calls it for each function that it compiles, and not for those in its cache."""

    def __init__(self) -> None:
        self.on_first: Callable[[], object] | None = None
        self._has_begun = False
        self._bar: Progress | None = None

    def on_start(self, event: compiler.Event) -> None:
        if self._has_begun:
            return
        self._has_begun = True
        logger.warning("compiling the kernels, this once: it takes up to a minute")
        if self.on_first:
            self.on_first()
        if sys.stderr and sys.stderr.isatty():
            self._bar = _started_bar()

    def on_end(self, event: compiler.Event) -> None:
        if self._bar:
            [task] = self._bar.task_ids
            self._bar.update(task, completed=_share_compiled(), refresh=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


@contextmanager
def announced() -> Iterator[Announcement]:
    announcement = Announcement()
    try:
        with compiler.install_listener("numba:compile", announcement):
            yield announcement
    finally:
        announcement.close()


def _started_bar() -> "Progress":
    """Without a thread to refresh it, since the process may be about to fork its readers."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    bar = Progress(
        "compiling",
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=1)
    bar.start()
    return bar


def _share_compiled() -> float:
    """Of the kernels of the models that have been imported. Those of reading take less time."""
    modules = [module for name, module in sys.modules.items() if name.startswith("streamnb.models")]
    values = [value for module in modules for value in vars(module).values()]
    kernels = {value for value in values if isinstance(value, Dispatcher)}
    return sum(bool(kernel.overloads) for kernel in kernels) / (len(kernels) + 1)
