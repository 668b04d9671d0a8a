"""Finding the sources that only write our own verdicts back as labels.

A verdict of probability p should be contradicted 1 - p of the time. Summed over a source's labels,
that is how many disagreements to expect. An echo has next to none of them.
"""

from msgspec import Struct

_LEAST_EXPECTED = 20  # disagreements, before their absence means anything
# A verdict that is surer may well be too modest, so agreeing with it says nothing. Nor does it age
# the sums, or an echo of a model that is nearly always right would never be found.
_SUREST = 0.99
_RATIO = 0.05  # of those that were expected; an echo has fewer
# Past either of these a source's sums are halved, so that its latest labels count most.
_MOST_LABELS = 3000
_MOST_ERRORS = 160  # expected and found together
_SOURCES = 1000  # the latest

# These give a label for mail that was merely read only where the verdict agrees with it.
_AGREE_BY_DESIGN = "imap:"


class Agreement(Struct, array_like=True, gc=False):
    version: int = 0  # of the latest verdict
    labels: float = 0
    expected: float = 0
    disagreed: float = 0
    is_echo: bool = False

    def fade(self) -> None:
        self.labels /= 2
        self.expected /= 2
        self.disagreed /= 2


class Echoes(Struct):
    sources: dict[str, Agreement] = {}

    def add(self, source: str, version: int, agrees: bool, probability: float) -> bool:
        """An id's first label, after its verdict. Returns whether `named` has changed."""
        if agrees and probability > _SUREST:
            return False
        sums = self.sources.get(source)
        if sums is None:
            return self._admit(source, Agreement(version, 1, 1 - probability, float(not agrees)))
        if len(self.sources) == _SOURCES:
            self.sources[source] = self.sources.pop(source)  # now the last to be forgotten
        if version > sums.version:  # nothing fades within a batch, whose agreements may come first
            sums.version = version
            while sums.labels > _MOST_LABELS or sums.expected + sums.disagreed > _MOST_ERRORS:
                sums.fade()
        sums.labels += 1
        sums.expected = expected = sums.expected + 1 - probability
        if not agrees:
            sums.disagreed += 1
        was_echo = sums.is_echo
        sums.is_echo = expected >= _LEAST_EXPECTED and sums.disagreed <= _RATIO * expected
        return sums.is_echo is not was_echo

    def _admit(self, source: str, sums: Agreement) -> bool:
        if not source.startswith(_AGREE_BY_DESIGN):
            self.sources[source] = sums
        return len(self.sources) > _SOURCES and self.forget(next(iter(self.sources)))

    def forget(self, source: str) -> bool:
        """Returns whether `named` has changed."""
        return self.sources.pop(source, Agreement()).is_echo

    def is_named(self, source: str) -> bool:
        return source in self.sources and self.sources[source].is_echo

    def named(self) -> list[str]:
        return sorted(source for source, agreement in self.sources.items() if agreement.is_echo)
