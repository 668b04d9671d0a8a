"""Making up for which verdicts people chose to label.

Where they label mostly what was unsure, the labels show the model at its worst. So verdicts are
counted by kind, and each label stands for as many as there were of its kind.
"""

import math
from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence
from typing import Literal

from streamnb.events import Prediction
from streamnb.runtime.report import Graded

Kind = Literal["audit", "sure", "unsure"]  # "sure" is ok and not marked for audit
Period = tuple[str, int]  # a model, and a stretch of its versions

_VERSIONS, _PERIODS = 50, 2000  # in a period; and the periods that are kept
_LEAST_LABELS = 20  # late ones, before anything is made of their kinds
_BEYOND_CHANCE = 3  # standard errors
_MOST_UNSEEN = 0.05  # the share of the verdicts that may be of a kind without labels
_ONLY_MISTAKES = 0.2  # where fewer of the labelled sure verdicts are right, people picked those


class Selection:
    """The worker's thread counts. Any thread may ask for `weights`."""

    def __init__(self) -> None:
        self._verdicts: OrderedDict[Period, Counter[Kind]] = OrderedDict()

    def count(self, predictions: Iterable[Prediction]) -> None:
        """Those whose events came without a label."""
        keys = (
            (p["model"], p["version"] // _VERSIONS, p["status"], "audit" in p) for p in predictions
        )
        for (model, stretch, status, audit), number in Counter(keys).items():
            self._verdicts.setdefault((model, stretch), Counter())[_kind(status, audit)] += number
        while len(self._verdicts) > _PERIODS:
            self._verdicts.popitem(last=False)

    def weights(self, labelled: Sequence[tuple[Graded, str]]) -> list[float]:
        """For each label, the verdicts that it stands for. All 0 if a kind has no fair sample."""
        late = [(graded, label) for graded, label in labelled if graded.delay is not None]
        labels = Counter(_kind(graded.status, graded.audit) for graded, _ in late)
        verdicts = self._verdicts_beside([graded for graded, _ in late])
        if len(late) < _LEAST_LABELS or not verdicts:
            return [1] * len(labelled)
        sure_verdicts, sure_labels = (n["audit"] + n["sure"] for n in (verdicts, labels))
        if _are_audits_favoured(verdicts, labels):  # the other sure ones may be only the mistakes
            sure_labels, labels["sure"] = labels["audit"], 0
        elif 2 * sure_labels < sure_verdicts and _are_mostly_wrong(late):
            return [0] * len(labelled)
        elif not _differ(sure_labels, len(late), sure_verdicts, verdicts.total()):
            return [1] * len(labelled)
        unseen = sure_verdicts * (not sure_labels) + verdicts["unsure"] * (not labels["unsure"])
        if unseen > _MOST_UNSEEN * verdicts.total():
            return [0] * len(labelled)
        of_sure = max(sure_verdicts / max(sure_labels, 1), 1)
        by_kind: dict[Kind, float] = {
            "audit": of_sure,
            "sure": of_sure if labels["sure"] else 0,
            "unsure": max(verdicts["unsure"] / max(labels["unsure"], 1), 1),
        }
        return [
            1 if graded.delay is None else by_kind[_kind(graded.status, graded.audit)]
            for graded, _ in labelled
        ]

    def _verdicts_beside(self, late: list[Graded]) -> Counter[Kind]:
        """Those of the same periods. After a restart these are lost, and all others stand in."""
        known, total = self._verdicts.copy(), Counter[Kind]()
        periods = {(graded.model, (graded.version or 0) // _VERSIONS) for graded in late}
        for period in periods if periods <= known.keys() else known:
            total.update(dict(known[period]))
        return total


def _kind(status: str | None, audit: bool) -> Kind:
    return "audit" if audit else "sure" if status == "ok" else "unsure"


def _are_audits_favoured(verdicts: Counter[Kind], labels: Counter[Kind]) -> bool:
    """Whether an audit was over twice as likely to be labelled as another sure verdict."""
    return labels["audit"] * verdicts["sure"] > 2 * labels["sure"] * verdicts["audit"]


def _are_mostly_wrong(late: list[tuple[Graded, str]]) -> bool:
    right = [graded.predicted == label for graded, label in late if graded.status == "ok"]
    return sum(right) < _ONLY_MISTAKES * len(right)


def _differ(part: int, whole: int, other_part: int, other_whole: int) -> bool:
    """Whether two shares differ beyond chance."""
    both = (part + other_part) / (whole + other_whole)
    error = math.sqrt(both * (1 - both) * (1 / whole + 1 / other_whole))
    return abs(part / whole - other_part / other_whole) > _BEYOND_CHANCE * error
