"""Checkpoints: backups in a place that all workers of one lesson topic share.

    PLACE/TOPIC/TOPIC_ID/POSITION-TIME.zip

One gets that name only when it has been read back and restored. Until then it ends in .partial.
"""

import logging
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamnb.errors import StreamnbError, needs_extra
from streamnb.runtime.facts import FOLDED
from streamnb.store.backup import backup, restore
from streamnb.store.files import sync
from streamnb.store.lock import LOCK_FILE, locked
from streamnb.store.state import open_state

logger = logging.getLogger(__name__)

Checkpoint = tuple[int, float]  # its log position and its Unix time

_NAME = re.compile(r"(\d+)-(\d+\.\d+)\.(zip|partial)")
_ABANDONED_SECONDS = 86_400
_SCRATCH, _FETCHED = "checkpoint.partial", "checkpoint.fetched"  # folders in the state directory


class Checkpoints:
    def __init__(self, place: str, topic: str, topic_id: str, state: Path) -> None:
        try:
            from fsspec.core import url_to_fs
        except ImportError:
            raise needs_extra("kafka.checkpoints", "checkpoints") from None
        try:
            self._files, root = url_to_fs(place)
        except (ImportError, ValueError) as error:
            raise StreamnbError(f"cannot use kafka.checkpoints: {error}") from None
        self._folder, self._state = f"{root.rstrip('/')}/{topic}/{topic_id or 'no-id'}", state

    def kept(self) -> list[Checkpoint]:
        """Oldest first."""
        return sorted(checkpoint for checkpoint, ending in self._list() if ending == "zip")

    def write(self) -> Checkpoint:
        """The state's last snapshot. It does not hold up the worker."""
        with self._scratch() as scratch:
            backup(self._state, file := scratch / "backup.zip")
            checkpoint = _position_of(file, scratch / "state"), round(time.time(), 3)
            partial = self._path(checkpoint, "partial")
            with self._explained("write"):
                self._put(file, partial)
                self._make_durable(partial)
        try:
            self.verify(checkpoint, "partial")
        except StreamnbError:
            self.remove(checkpoint, "partial")
            raise
        with self._explained("write"):
            self._rename(partial, self._path(checkpoint))
            self._make_durable(self._folder)
        for other, ending in self._list():
            if ending == "partial" and other[1] < time.time() - _ABANDONED_SECONDS:
                self.remove(other, ending)
        return checkpoint

    def verify(self, checkpoint: Checkpoint, ending: str = "zip") -> None:
        with self._scratch() as scratch:
            self._fetch(checkpoint, ending, scratch)

    def remove(self, checkpoint: Checkpoint, ending: str = "zip") -> None:
        with self._explained("remove"), suppress(FileNotFoundError):
            self._files.rm_file(self._path(checkpoint, ending))

    def restore_newest(self) -> None:
        """In place of the state, if there is one. One that cannot be read is passed over."""
        with locked(self._state, 2):
            for checkpoint in reversed(self.kept()):
                try:
                    with self._scratch() as scratch:
                        self._fetch(checkpoint, "zip", scratch).rename(self._state / _FETCHED)
                except StreamnbError as error:
                    logger.error("%s", error)
                else:
                    logger.info("starting from the checkpoint at log position %d", checkpoint[0])
                    break
        finish_restoring(self._state)

    def _put(self, file: Path, path: str) -> None:
        """An object store needs no folder. Asked for one, its client would create the bucket."""
        try:
            self._files.put_file(str(file), path)
        except FileNotFoundError:
            self._files.makedirs(self._folder, exist_ok=True)
            self._files.put_file(str(file), path)

    def _rename(self, old: str, new: str) -> None:
        if "s3" in self._files.protocol:  # `mv` deletes in bulk, which some servers refuse
            self._files.cp_file(old, new)
            self._files.rm_file(old)
        else:
            self._files.mv(old, new)

    def _fetch(self, checkpoint: Checkpoint, ending: str, scratch: Path) -> Path:
        """The state that it holds."""
        path, file = self._path(checkpoint, ending), scratch / "backup.zip"
        with self._explained("read"):
            self._files.get_file(path, str(file))
        try:
            position = _position_of(file, scratch / "state")
        except StreamnbError as error:
            raise StreamnbError(f"the checkpoint {path} is damaged: {error}") from None
        if position != checkpoint[0]:
            raise StreamnbError(f"the checkpoint {path} is of the log position {position:,}")
        return scratch / "state"

    def _list(self) -> list[tuple[Checkpoint, str]]:
        paths = []
        with self._explained("list"), suppress(FileNotFoundError):
            self._files.invalidate_cache()
            paths = self._files.ls(self._folder, detail=False)
        names = filter(None, (_NAME.fullmatch(path.rpartition("/")[2]) for path in paths))
        return [((int(name[1]), float(name[2])), name[3]) for name in names]

    def _path(self, checkpoint: Checkpoint, ending: str = "zip") -> str:
        return f"{self._folder}/{checkpoint[0]:012d}-{checkpoint[1]:.3f}.{ending}"

    def _make_durable(self, path: str) -> None:
        """And as private as a backup. An object store sees to both by itself."""
        if "file" in self._files.protocol:
            if Path(path).is_file():
                Path(path).chmod(0o600)
            sync(Path(path))

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """On the state's disk, which is sized for it. What a kill left there goes first."""
        shutil.rmtree(scratch := self._state / _SCRATCH, ignore_errors=True)
        try:
            scratch.mkdir()
            yield scratch
        except OSError as error:
            raise StreamnbError(f"cannot copy a checkpoint in {scratch}: {error}") from None
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each store's client has errors of its own
            why = f"{type(error).__name__}: {error}"
            raise StreamnbError(f"cannot {verb} checkpoints in {self._folder} ({why})") from None


def finish_restoring(state: Path) -> None:
    """Put a fetched checkpoint in the place of the state. After a kill this is done again."""
    fetched, scratch = state / _FETCHED, state / _SCRATCH
    with locked(state, 2):
        shutil.rmtree(scratch, ignore_errors=True)
        if fetched.exists():
            for old in state.glob("*.db*"):  # the history too: it has missed the erasures between
                old.unlink()
            for file in fetched.iterdir():
                if file.name != LOCK_FILE:
                    sync(Path(shutil.copy(file, state)))
            sync(state)
            shutil.rmtree(fetched.rename(scratch))


def _position_of(file: Path, folder: Path) -> int:
    restore(file, folder)
    with open_state(folder) as state:
        return int(state.journal.fact(FOLDED) or 0)
