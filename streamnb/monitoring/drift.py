"""Drift: river's ADWIN on each model's stream of errors.

Bifet and Gavaldà, "Learning from time-changing data with adaptive windowing", 2007.
"""

import logging
import time
from typing import NamedTuple
from weakref import WeakKeyDictionary
from zlib import crc32

# What `river.drift.ADWIN` wraps. That package imports SciPy's statistics: over a second, and 64 MB
# that a later import would not save. river's minor version is pinned, and a test compares the two.
from river._river_rust.drift import AdaptiveWindowing

from streamnb.core.fold import Fold
from streamnb.core.named_model import NamedModel
from streamnb.monitoring.rolling import graded_by_model
from streamnb.runtime.report import Graded, Report

logger = logging.getLogger(__name__)


class Change(NamedTuple):
    time: float
    before: float  # the error rate
    after: float


class Detector:
    def __init__(self) -> None:
        self._start()

    def changes(self, errors: list[bool]) -> list[Change]:
        """Take these errors in. As in `river.drift.ADWIN`, a change starts the window afresh."""
        found = []
        for error in errors:
            self._seen += 1
            self._errors += error
            if self._window.update(error):
                kept, wrong = self._window.get_width(), self._window.get_total()
                before = (self._errors - wrong) / (self._seen - kept)
                found.append(Change(time.time(), before, wrong / kept))
                self._start()
        return found

    def _start(self) -> None:
        self._window, self._seen, self._errors = AdaptiveWindowing(), 0, 0


class Drift:
    """A detector for every model, which goes when its model is removed."""

    def __init__(self, fold: Fold) -> None:
        self._models = fold.models
        self._detectors: WeakKeyDictionary[NamedModel, Detector] = WeakKeyDictionary()

    def observe(self, report: Report) -> None:
        for model, graded in graded_by_model(report.graded).items():
            self.rises(model, graded)

    def rises(self, model: str, graded: list[Graded]) -> list[Change]:
        """Log and return each rise of the error rate. A fall is only the model learning."""
        if (named := self._models.get(model)) is None:
            return []
        if (detector := self._detectors.get(named)) is None:
            detector = self._detectors[named] = Detector()
        _, audit_share = named.facts.audits.aim or (None, 0)
        if audit_share:  # people then label the unsure verdicts, which grow ever harder
            graded = [each for each in graded if each.audit or each.delay is None]
        changes = detector.changes([each.label != each.predicted for each in _unsorted(graded)])
        rises = [change for change in changes if change.after > change.before]
        for _, before, after in rises:
            logger.warning(
                "drift in model %r: its error rate rose from %.1f%% to %.1f%%",
                *(model, 100 * before, 100 * after),
                extra={"model": model, "errors_before": before, "errors_after": after},
            )
        return rises


def _unsorted(graded: list[Graded]) -> list[Graded]:
    """In the order of their verdicts, and those of one version as if at random.

    A night's labels are often sorted by outcome, and their errors would then look like a change.
    """
    return sorted(graded, key=lambda each: (each.version or 0, crc32(each.id.encode())))
