"""The order in which labels arrive is not evidence.

A combiner that steps on fifty frauds in a row learns that all is fraud. So the longer a run is than
chance allows, the less its lessons count for all that is learned by steps. A text also loses up to
half of its weight. They count in full for the other statistics, which are sums.
"""

import math

from streamnb.jit import inner, signed
from streamnb.models.adaptive.statistics import LAST, RETURNS, RUN, Statistics


@inner
def history_after(s: Statistics, label: int) -> tuple[int, int]:
    """RUN and RETURNS, with one more lesson of this class."""
    if label == s.history[LAST]:
        return s.history[RUN] + 1, s.history[RETURNS]
    return signed(1), s.history[RETURNS] + (s.lessons[label] > 0)


@inner
def news_of(s: Statistics, label: int, in_a_row: int) -> float:
    """1 / (1 + (x / long_run)**2), for x = (the run - 1) * -log(the class's share)."""
    if s.rules.recency or in_a_row == 1 or s.lessons[label] == 0:
        return 1.0
    unlikely = (in_a_row - 1) * math.log(s.lessons.sum() / s.lessons[label]) / s.rules.long_run
    return float(1 / (1 + unlikely * unlikely))
