"""Classes whose names differ only in case, spaces or Unicode form: nearly always a slip."""

import logging
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamnb.core.fold import Fold
    from streamnb.runtime.report import Report

logger = logging.getLogger(__name__)


def lookalikes(known: Iterable[str], new: Iterable[str]) -> list[str]:
    """A warning for each new class that looks like a known one, or like an earlier new one."""
    by_look, warnings = {_look(label): label for label in known}, []
    for label in new:
        if (other := by_look.setdefault(_look(label), label)) != label:
            # Two forms of one accented letter would print alike.
            spell = (
                ascii
                if len({unicodedata.normalize("NFC", c) for c in (label, other)}) == 1
                else repr
            )
            warnings.append(
                f"the classes {spell(label)} and {spell(other)} differ only in case, spaces or "
                "Unicode form, and are learned apart. `streamnb rename` can join them."
            )
    return warnings


def _look(label: str) -> str:
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", label).casefold())
    return "".join(c for c in folded if not c.isspace() and unicodedata.category(c) != "Cf")


class Lookalikes:
    """Logs the warning when a lesson of this worker brings such a class."""

    def __init__(self, fold: "Fold") -> None:
        self._models = fold.models
        self._known = {name: set(own.model.class_lessons()) for name, own in fold.models.items()}

    def observe(self, report: "Report") -> None:
        for name in {name for name, did in report.outcomes if did != "repeated"}:
            if (named := self._models.get(name)) is None:
                continue
            lessons, known = named.model.class_lessons(), self._known.get(name, set())
            if lessons.keys() != known:
                self._known[name] = set(lessons)
                new = sorted(lessons.keys() - known, key=lambda label: (-lessons[label], label))
                for warning in lookalikes(known & lessons.keys(), new):
                    logger.warning("model %r: %s", name, warning, extra={"model": name})
