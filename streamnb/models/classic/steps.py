"""The kernel that scores and learns a whole batch."""

from streamnb.jit import direct, kernel, signed
from streamnb.models import numbers
from streamnb.models.classic import lessons
from streamnb.models.classic.evidence import fill_evidence
from streamnb.models.classic.statistics import Scratch, Statistics
from streamnb.models.evidence import (
    LABEL,
    LACKING,
    SCORE_ONLY,
    SUPPORT,
    Events,
    softmax,
    span_of,
    support,
)
from streamnb.models.fields import field_count, knows_any, locate
from streamnb.models.protocol import BLIND, ENOUGH, NOT_IN_FORCE


@direct
@kernel
def run(s: Statistics, scratch: Scratch, events: Events, first: int) -> int:
    """Score each event from `first` on, and then learn it if it has a label."""
    for event in range(first, len(events.probabilities)):
        features, label = events.words[span_of(events, event)], events.given[LABEL, event]
        if field_count(features) > len(scratch.fields):
            return event
        fields, p = scratch.fields[: field_count(features)], events.probabilities[event]
        locate(s.directory, features, fields)
        if label != SCORE_ONLY and not (
            lessons.has_room(s, len(features), len(fields))
            and numbers.has_room(s.numbers, fields, len(p))
        ):
            return event
        p[:] = 0.0
        for row in range(fill_evidence(s, features, fields, scratch)):
            for other in range(len(p)):
                p[other] += scratch.evidence[row, other]
        softmax(p, s.lessons)
        for other in range(len(p)):
            if s.lessons[other] == 0:
                p[other] = NOT_IN_FORCE
        events.found[SUPPORT, event] = support(s.lessons)
        events.found[LACKING, event] = ENOUGH if knows_any(fields) else BLIND
        if label != SCORE_ONLY:
            s.lessons[label] += 1
            numbers.learn(s.numbers, features, fields, label)
            lessons.update(s, features, fields, label, signed(1), scratch)
    return len(events.probabilities)
