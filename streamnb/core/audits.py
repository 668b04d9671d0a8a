"""A precision that is kept: the labels that measure it, and the threshold that follows from them.

People choose what to label, so most labels say little about how often a model is right. Two kinds
were asked for before anyone knew the outcome: those of unsure verdicts, and those of the sure ones
that a hash of the id marked for audit. Only these are kept here.

The threshold is a function of those labels in the order of their verdicts, not of their arrival.
So it is the same on every replica, and a label that is taken back leaves no trace in it.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from streamnb.core.error_curve import THRESHOLDS, Column, Curve, error_curve
from streamnb.core.setbacks import setbacks_of

AUDITS, _UNSURE = 500, 2000  # of each, the labels of the latest verdicts count
_MOST_ROWS = AUDITS + _UNSURE + 200
_REFIT_AFTER = 20  # labels, or one error in an audit
_TELLING = 0.9  # or in a verdict of more than this certainty
_NO_LABEL = 0

# Names are held as hashes, so a row has a fixed size and nothing in it has to be erased.
_ROW = np.dtype(
    [
        ("id", "<u8"),
        ("version", "<i8"),
        ("predicted", "<u8"),
        ("label", "<u8"),
        ("source", "<u8"),
        ("audit_share", "<f4"),  # 0 for an unsure verdict
        ("step", "u1"),
    ]
)


class Asked(NamedTuple):
    """A verdict for which a label was asked."""

    id: str
    version: int  # of the model that gave it
    predicted: str
    certainty: float
    audit_share: float  # of the sure verdicts that were marked with it; 0 if it was unsure


def is_marked(id: str, share: float) -> bool:
    """Whether a sure verdict on this id is to be audited."""
    return _hashed(id) < share * 2**64


class Audits(Struct, dict=True):
    rows: bytearray = field(default_factory=bytearray)  # of `_ROW`
    fitted: int = 0  # the first so many rows make the curve
    ignored: list[int] = []  # sources whose labels do not count
    aim: tuple[float | None, float] | None = None  # `precision` and `audit`, at the latest label
    edition: int = 0  # counts the changes of the curve

    def add(self, asked: Asked, label: str, source: str) -> None:
        if (self._table()["id"] == _hashed(asked.id)).any():
            self.relabel(asked.id, label, source)
            return
        step = bisect_right(THRESHOLDS, asked.certainty) - 1
        names = map(_hashed, (asked.predicted, label, source))
        row = (_hashed(asked.id), asked.version, *names, asked.audit_share, step)
        self.rows += np.array(row, _ROW).tobytes()
        count = len(self.rows) // _ROW.itemsize
        is_telling = asked.audit_share > 0 or asked.certainty > _TELLING
        found_error = is_telling and label != asked.predicted
        if count > _MOST_ROWS:
            self._replace(_latest(self._table()))
        elif found_error or count % _REFIT_AFTER == 0:
            self._refit()

    def relabel(self, id: str, label: str | None, source: str) -> None:
        """Another label is in force for the id, or none."""
        table = self._table()
        if (found := table["id"] == _hashed(id)).any():
            table["label"][found] = _NO_LABEL if label is None else _hashed(label)
            table["source"][found] = _NO_LABEL if label is None else _hashed(source)
            self._refit()

    def rename(self, old: str, new: str | None) -> None:
        """Without a new name, the verdicts of that class and those labelled with it leave."""
        table, renamed = self._table(), _hashed(old)
        if new is None:
            self._replace(table[(table["predicted"] != renamed) & (table["label"] != renamed)])
            return
        for classes in table["predicted"], table["label"]:
            classes[classes == renamed] = _hashed(new)
        self._refit()

    def ignore(self, sources: Iterable[str]) -> None:
        """From now on these sources' labels do not count, and all others' do."""
        self.ignored = sorted(map(_hashed, sources))
        self._refit()

    def threshold(self, target: float, predicted: str | None = None) -> float | None:
        """The lowest certainty from which verdicts are right that often, if there is one.

        That for one predicted class is higher while the class has a setback.
        """
        if (target, predicted) not in self._thresholds:
            step = self._lowest_step(target)
            if step is not None and predicted is not None:
                step = self._step_of_class(step, target, predicted)
            self._thresholds[target, predicted] = None if step is None else THRESHOLDS[step]
        return self._thresholds[target, predicted]

    def describe(self, target: float | None, share: float) -> dict[str, Any]:
        threshold = None if target is None else self.threshold(target)
        is_kept = target is None or threshold is not None
        table = self._counting(_latest(self._table()))
        audited = table[table["audit_share"] > 0]
        right = int((audited["label"] == audited["predicted"]).sum())
        return {
            "target": target,
            "audit": share,
            "threshold": threshold,
            "kept": is_kept,
            "reason": None if is_kept else self.why_not_kept(),
            "audited": _precision(right, len(audited)),
        }

    def why_not_kept(self) -> str:
        curve = self._curve
        since = " since errors rose" if curve.changed else ""
        if curve.labels < curve.needed:
            return (
                f"Too few verdicts have been labelled{since}: {curve.labels:,} of the "
                f"{curve.needed:,} that are needed. Label the unsure ones."
            )
        best = math.floor(1000 * max(1 - min(curve.error_rates), 0)) / 1000
        return (
            f"By the {curve.labels:,} latest labels{since}, even the surest verdicts can only be "
            f"trusted to be right {best:.1%} of the time. Label unsure verdicts whether they are "
            "right or wrong, look for a careless source, or lower the target."
        )

    def _lowest_step(self, target: float) -> int | None:
        rates = enumerate(self._curve.error_rates)
        return next((step for step, rate in rates if rate <= 1 - target), None)

    def _step_of_class(self, lowest: int, target: float, predicted: str) -> int | None:
        """Where its verdicts are as good as the others at the threshold, or as the target."""
        setback, log_odds = self._setbacks.get(_hashed(predicted), 0.0), self._curve.log_odds
        needed = min(log_odds[lowest], math.log(target / (1 - target))) + setback
        return next((at for at in range(lowest, len(log_odds)) if log_odds[at] >= needed), None)

    @cached_property
    def _sample(self) -> Column:
        return self._counting(_same_period(_latest(self._table()[: self.fitted])))

    @cached_property
    def _setbacks(self) -> dict[int, float]:
        table = self._sample[: self._curve.labels]
        log_odds = np.array(self._curve.log_odds)[table["step"]]
        return setbacks_of(log_odds, table["predicted"], table["label"])

    @cached_property
    def _curve(self) -> Curve:
        table = self._sample
        weights = 1 / np.where(table["audit_share"] > 0, table["audit_share"], 1).astype(float)
        return error_curve(table["step"], table["label"] != table["predicted"], weights)

    @cached_property
    def _thresholds(self) -> dict[tuple[float, str | None], float | None]:
        return {}

    def _table(self) -> Column:
        return np.frombuffer(self.rows, _ROW)

    def _counting(self, table: Column) -> Column:
        is_ignored = np.isin(table["source"], np.array(self.ignored, np.uint64))
        return table.compress((table["label"] != _NO_LABEL) & ~is_ignored)

    def _replace(self, table: Column) -> None:
        self.rows = bytearray(table.tobytes())
        self._refit()

    def _refit(self) -> None:
        """The work is done when a verdict next needs the threshold."""
        self.fitted = len(self.rows) // _ROW.itemsize
        self.edition += 1
        self.__dict__.clear()


def _latest(table: Column) -> Column:
    """The rows that are kept, the newest verdict first.

    Those of one version are shuffled by the low half of the id's hash. The high half marks audits.
    """
    table = table.take(np.lexsort((table["id"] << np.uint64(32), -table["version"])))
    is_audit = table["audit_share"] > 0
    kept = np.where(is_audit, np.cumsum(is_audit) <= AUDITS, np.cumsum(~is_audit) <= _UNSURE)
    return table.compress(kept)


def _same_period(latest: Column) -> Column:
    """Only as far back as both kinds are kept, so that they are in their true proportion."""
    is_audit = latest["audit_share"] > 0
    is_last = (np.cumsum(is_audit) == AUDITS) | (np.cumsum(~is_audit) == _UNSURE)
    return latest[: np.argmax(is_last) + 1] if is_last.any() else latest


def _hashed(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest())


def _precision(right: int, labels: int) -> dict[str, Any]:
    """With Wilson's 95% interval."""
    if not labels:
        return {"labels": 0, "precision": None, "low": None, "high": None}
    z = 1.96
    middle = (right + z**2 / 2) / (labels + z**2)
    reach = z * math.sqrt(right * (labels - right) / labels + z**2 / 4) / (labels + z**2)
    low, high = max(middle - reach, 0), min(middle + reach, 1)
    return {"labels": labels, "precision": right / labels, "low": low, "high": high}
