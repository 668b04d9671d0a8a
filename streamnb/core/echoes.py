"""Finding the sources that only write our own verdicts back as labels.

A verdict of probability p should be contradicted 1 - p of the time. Summed over a source's labels,
that is how many disagreements to expect. An echo has next to none of them.
"""

from msgspec import Struct

_LEAST_EXPECTED = 20  # disagreements, before their absence means anything
_RATIO = 0.05  # of those that were expected; an echo has fewer
_MEMORY_EXPECTED, _MEMORY_LABELS = 100, 2000  # the sums are scaled down to stay within both
_SOURCES = 1000  # the latest

# These give a label for mail that was merely read only where the verdict agrees with it.
_AGREE_BY_DESIGN = "imap:"


class Agreement(Struct, array_like=True, gc=False):
    version: int = 0  # of the latest verdict
    labels: float = 0
    expected: float = 0
    disagreed: float = 0

    @property
    def is_echo(self) -> bool:
        return self.expected >= _LEAST_EXPECTED and self.disagreed <= _RATIO * self.expected

    def fade(self) -> None:
        largest = max(self.expected, self.disagreed)
        if (excess := max(largest / _MEMORY_EXPECTED, self.labels / _MEMORY_LABELS)) > 1:
            self.labels /= excess
            self.expected /= excess
            self.disagreed /= excess


class Echoes(Struct):
    sources: dict[str, Agreement] = {}

    def add(self, source: str, version: int, agrees: bool, probability: float) -> bool:
        """An id's first label, after its verdict. Returns whether `named` has changed."""
        if source.startswith(_AGREE_BY_DESIGN):
            return False
        agreement = self.sources.pop(source) if source in self.sources else Agreement()
        self.sources[source] = agreement  # now the last to be forgotten
        was_echo = agreement.is_echo
        # Nothing fades within a batch, whose agreeing labels may all come first.
        if version > agreement.version:
            agreement.version = version
            agreement.fade()
        agreement.labels += 1
        agreement.expected += 1 - probability
        agreement.disagreed += not agrees
        if len(self.sources) > _SOURCES:
            return self.forget(next(iter(self.sources)))
        return agreement.is_echo != was_echo

    def forget(self, source: str) -> bool:
        """Returns whether `named` has changed."""
        return self.sources.pop(source, Agreement()).is_echo

    def is_named(self, source: str) -> bool:
        return source in self.sources and self.sources[source].is_echo

    def named(self) -> list[str]:
        return sorted(source for source, agreement in self.sources.items() if agreement.is_echo)
