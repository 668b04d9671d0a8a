"""How the sorter speaks to whoever runs it, and hears that it is to stop."""

from collections.abc import Callable
from dataclasses import dataclass, field


class Stopping(Exception):
    """Ends a round early. The next one goes on from the notes."""


@dataclass
class Voice:
    warn: Callable[[str], None]
    progress: Callable[[str, int, int], None] = lambda verb, done, total: None
    stop: Callable[[], bool] = lambda: False
    _warned: set[str] = field(default_factory=set)

    def warn_once(self, text: str, why: Exception | None = None) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.warn(f"{text}: {why}" if why else text)

    def check_stop(self) -> None:
        if self.stop():
            raise Stopping
