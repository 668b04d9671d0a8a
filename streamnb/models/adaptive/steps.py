"""The kernel that scores and learns a whole batch."""

from streamnb.jit import Ints, Words, direct, inner, kernel, signed
from streamnb.models import numbers
from streamnb.models.adaptive import copies, shelf
from streamnb.models.adaptive.combiner import add_up
from streamnb.models.adaptive.evidence import Scorer, fill_evidence
from streamnb.models.adaptive.learning import learn
from streamnb.models.adaptive.lessons import Lesson
from streamnb.models.adaptive.query import SEARCHES
from streamnb.models.adaptive.statistics import Scratch
from streamnb.models.adaptive.verdict import decide
from streamnb.models.evidence import (
    LABEL,
    LACKING,
    PLACE,
    SCORE_ONLY,
    SOURCE,
    STANDING,
    SUPPORT,
    Events,
    span_of,
    support,
)
from streamnb.models.fields import field_count, has_text, knows_any, locate
from streamnb.models.protocol import BLIND, CONFIRMED, GIVEN, NOT_IN_FORCE


@direct
@kernel
def run(scorer: Scorer, scratch: Scratch, junk: int, events: Events, first: int) -> int:
    """Score each event from `first` on, and then learn it if it has a label."""
    s = scorer.own
    for event in range(first, len(events.probabilities)):
        features, given = events.words[span_of(events, event)], events.given[:, event]
        count, label, p = field_count(features), given[LABEL], events.probabilities[event]
        if count > len(scratch.fields) or len(features) > 2 * len(scratch.overall):
            return event
        fields, base_fields = scratch.fields[:count], scratch.base_fields[:count]
        locate(s.directory, features, fields)
        _locate_in_base(scorer, features, fields, base_fields)
        if label != SCORE_ONLY and not numbers.has_room(s.numbers, fields, len(s.lessons)):
            return event
        fill_evidence(scorer, features, count, scratch)
        add_up(scratch)
        is_known = knows_any(fields) or knows_any(base_fields)
        is_text = s.rules.version > 1 and has_text(fields)
        can_be_corrected = is_known and (is_text or s.rules.version > 2)
        fingerprint = copies.fingerprint(features) if can_be_corrected else signed(0)
        lacking = decide(scorer, scratch, features, fingerprint, is_text, junk, p)
        events.found[SUPPORT, event] = support(scratch.lessons)
        events.found[LACKING, event] = lacking if is_known else BLIND
        if label != SCORE_ONLY:
            if scratch.query.used[SEARCHES] and s.rules.version > 2 and not shelf.has_room(s.shelf):
                return event
            column = scorer.columns[label] if scorer.is_layer else label
            standing = given[STANDING] if s.rules.version > 1 else signed(GIVEN)
            is_surprise = p[column] < copies.CORRECTS_BELOW and scratch.lessons[column] > 0
            corrects = can_be_corrected and is_surprise and standing != CONFIRMED
            about = given[SOURCE], given[PLACE], fingerprint, is_text, corrects
            lesson = Lesson(label, column, standing, *about, junk)
            if not learn(scorer, scratch, features, fields, lesson, events.contributions[event]):
                return event
        for other in range(len(p)):
            if scratch.lessons[other] == 0:
                p[other] = NOT_IN_FORCE
    return len(events.probabilities)


@inner
def _locate_in_base(scorer: Scorer, features: Words, fields: Ints, base_fields: Ints) -> None:
    if scorer.is_layer:
        locate(scorer.base.directory, features, base_fields)
        return
    for position in range(len(fields)):
        for column in range(fields.shape[1]):
            base_fields[position, column] = fields[position, column]
