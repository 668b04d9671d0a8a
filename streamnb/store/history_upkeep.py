"""What every worker owes to history.db, whether or not it adds to it: erasures and renames."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

from streamnb.core.outcomes import Changes
from streamnb.store.history import FILE, History, Unusable, discard

_SLICE_SECONDS = 0.005


def follow(directory: Path, changes: Changes) -> None:
    if changes.erases or changes.classes:
        _change(directory, lambda history: history.follow(changes))


def cleaning(directory: Path) -> Iterator[None]:
    """Leaves no trace of what was erased. Another thread does it, so that scoring goes on."""
    with ThreadPoolExecutor(1, "history") as thread:
        cleaned = thread.submit(_change, directory, History.write_afresh)
        while not wait([cleaned], _SLICE_SECONDS).done:
            yield
        cleaned.result()


def _change(directory: Path, change: Callable[[History], None]) -> None:
    """A file that cannot be changed is deleted."""
    if (directory / FILE).exists():
        try:
            with closing(History(directory)) as history:
                change(history)
        except Unusable:
            discard(directory)
