"""The combiner: a softmax over the rows of evidence, with one weight for each of its inputs."""

import numpy as np

from streamnb.jit import Floats, inner
from streamnb.models.adaptive.statistics import INPUT, ROWS, Scratch, Statistics
from streamnb.models.evidence import softmax


@inner
def add_up(scratch: Scratch) -> None:
    """scores = the sum over rows of weight * evidence."""
    scores = scratch.scores
    scores[:] = 0.0
    for row in range(scratch.used[ROWS]):
        weight, evidence = scratch.weights[row], scratch.evidence[row]
        for label in range(len(scores)):
            scores[label] += weight * evidence[label]


@inner
def _leads(scratch: Scratch, label: int, leads: Floats) -> None:
    """By input: the evidence for the class, less its mean over the others by their probability."""
    others = scratch.by_class
    for other in range(len(others)):
        others[other] = -np.inf if other == label else scratch.scores[other]
    softmax(others, scratch.lessons)
    leads[:] = 0.0
    for row in range(scratch.used[ROWS]):
        evidence = scratch.evidence[row]
        lead = evidence[label]
        for other in range(len(others)):
            lead -= others[other] * evidence[other]
        leads[scratch.rows[row, INPUT]] += lead


@inner
def step(s: Statistics, scratch: Scratch, label: int, slope: float, h: float) -> None:
    """One extended Kalman step on a loss of this slope and curvature h in the class's log odds.

    With x the leads, P the covariance and v = x'Px:

    w += Px * min(slope / (1 + hv), the longest step / v);   P -= Px x'P * h / (1 + hv)

    Then each variance that is below its first one grows by the rules' noise, or its share of that.
    """
    leads, spread = scratch.by_input[0][: len(s.weights)], scratch.by_input[1][: len(s.weights)]
    _leads(scratch, label, leads)
    spread[:] = 0.0
    for first in range(len(leads)):
        lead, covariance = leads[first], s.covariance[first]
        if lead != 0:
            for second in range(len(spread)):
                spread[second] += lead * covariance[second]
    v = 1e-30
    for first in range(len(leads)):
        v += leads[first] * spread[first]
    v = abs(v)
    gain, shrink = min(slope / (1 + h * v), s.rules.longest_step / v), h / (1 + h * v)
    for first in range(len(spread)):
        own, covariance = spread[first], s.covariance[first]
        s.weights[first] += gain * own
        for second in range(len(spread)):
            covariance[second] -= shrink * (own * spread[second])
        if covariance[first] < s.first_variances[first]:
            covariance[first] += s.rules.noise * (s.first_variances[first] / s.rules.first_variance)
