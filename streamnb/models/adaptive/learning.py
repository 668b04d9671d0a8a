"""Learning an event that has just been scored, step by step."""

from streamnb.jit import Ints, Words, inner, signed
from streamnb.models import numbers
from streamnb.models.adaptive import (
    combiner,
    copies,
    doubt,
    familiarity,
    lessons,
    metric,
    order,
    restraint,
    shelf,
    sources,
)
from streamnb.models.adaptive.blend import blend
from streamnb.models.adaptive.evidence import Scorer
from streamnb.models.adaptive.lessons import AMOUNT, CORRECTS, SUSPECT, WHEN, Lesson
from streamnb.models.adaptive.nearest import (
    BLEND,
    DISTANCE,
    NEAREST_ROWS,
    hide_since,
    select,
    weigh,
)
from streamnb.models.adaptive.query import FOUND, OWN, ROW, SEARCHES, Query, store
from streamnb.models.adaptive.statistics import CLOCK, LAST, RETURNS, RUN, UNIT, Scratch, Statistics
from streamnb.models.evidence import rivals, softmax, support
from streamnb.models.protocol import CONFIRMED, CORROBORATED, GIVEN

_LEAST_TRUST = 0.03  # in a source, for the weight of its lessons
_SAME_BATCH, _SAME_BATCH_OF_VECTORS = 1000, 300  # lessons


@inner
def learn(
    scorer: Scorer,
    scratch: Scratch,
    features: Words,
    fields: Ints,
    lesson: Lesson,
    contribution: Ints,
) -> bool:
    """False, with nothing changed, if there is no room."""
    s, label, standing = scorer.own, lesson.label, lesson.standing
    p = _combined(scratch, lesson.column)
    in_a_row, returns = order.history_after(s, label)
    # While lessons come sorted by class, the errors say nothing about later events.
    mixedness, news = returns / (returns + in_a_row), order.news_of(s, label, in_a_row)
    is_test = (
        returns > 0 and s.lessons[label] > 0 and support(s.lessons) > 0 and not scorer.is_layer
    )

    # 1. How far the label is to be believed.
    chances, is_suspect = doubt.Doubt(1.0, 0.0), False
    if is_test and s.rules.version > 1:
        chances, is_suspect = doubt.doubt_of(s, scratch, label, standing, p)
    has_source = lesson.source != sources.NO_SOURCE and standing != CONFIRMED
    judgement = sources.Judgement(signed(0), 0.0, 0.0, 1.0)
    if has_source:
        tested = label if is_test and standing == GIVEN else signed(-1)
        judgement = sources.judge(s.sources, lesson.source, s.lessons, scratch.combined, tested)
    is_admitted = judgement.trust >= sources.DISTRUSTED_BELOW

    # 2. Its tokens, which is the last thing that can fail.
    belief = doubt.belief(s, p, chances, standing) * ((1 + news) / 2 if lesson.is_text else 1.0)
    weight = _weight(scorer, scratch, lesson, returns, belief)
    if is_suspect and lesson.is_text and s.rules.version > 2:
        weight = restraint.restrained(s, scratch, features, lesson, weight)
    weight = int(weight * max(judgement.trust, _LEAST_TRUST))
    is_counted_copy = lesson.corrects and lesson.is_text and is_admitted
    if is_counted_copy and not copies.can_count(s.copies, len(s.lessons)):
        return False
    if not lessons.count_tokens(s, scratch, features, fields, label, weight):
        return False

    # 3. What it says of this very event, of its source, and of labels at large.
    copies.unpin(s.pinned, lesson.fingerprint)
    if is_counted_copy:
        copies.count(s.copies, lesson.fingerprint, label, signed(1))
    elif lesson.corrects and not (is_admitted and _has_twin(scratch.query)):
        copies.pin(s.pinned, lesson.fingerprint, label)
    if has_source:
        sources.record(s.sources, lesson.source, judgement, s.lessons, scratch.combined)
    if is_test and standing == GIVEN and s.rules.version > 1:
        doubt.note_label(s, scratch, label, p, chances, mixedness * news, judgement.trust)

    # 4. The shelf, and the combiner.
    trust = mixedness * news * judgement.trust
    if s.rules.version > 2 and scratch.query.used[SEARCHES] and is_admitted:
        if not scorer.is_layer:
            _search_older(s, scratch, label, news if is_test else 0.0)
            p = _combined(scratch, label)
        metric.follow_spreads(scratch.query, s.shelf, s.history[CLOCK])
        slot = shelf.take_slot(s.shelf, label, s.history[CLOCK] + 1, lesson.place)
        store(scratch.query, s.shelf, slot)
        if not scorer.is_layer:
            _note_gaps(scratch.query, s.shelf, slot, label, is_test and not lesson.corrects)
    if is_test and standing != CORROBORATED:
        slope, curvature = trust * (1 - p), trust * p * (1 - p)
        if s.rules.version > 1:
            slope, curvature = doubt.slopes(p, chances, rivals(s.lessons))
            slope, curvature = trust * slope, trust * curvature
        combiner.step(s, scratch, label, slope, curvature)

    # 5. Its class and its numbers.
    s.history[LAST], s.history[RUN], s.history[RETURNS] = label, in_a_row, returns
    s.lessons[label] += 1
    if is_admitted:
        numbers.learn(s.numbers, features, fields, label)
        contribution[WHEN] = lessons.add_to_scales(s, features, fields, label)
    contribution[AMOUNT] = weight + SUSPECT * is_suspect + CORRECTS * is_counted_copy
    contribution[AMOUNT] += lessons.add_overlap(s, label, scratch.overlaps[lesson.column], weight)
    return True


@inner
def _combined(scratch: Scratch, column: int) -> float:
    """Write the combiner's probabilities, and return one class's."""
    for label in range(len(scratch.scores)):
        scratch.combined[label] = scratch.scores[label]
    softmax(scratch.combined, scratch.lessons)
    return float(scratch.combined[column])


@inner
def _weight(scorer: Scorer, scratch: Scratch, lesson: Lesson, returns: int, belief: float) -> int:
    s = scorer.own
    if returns == 0 and not scorer.is_layer and lesson.standing != CORROBORATED:
        return lessons.sorted_weight(s, lesson.label)
    if scratch.lessons[lesson.column] == 0:  # the class was not in force, so it had no probability
        return signed(UNIT)
    if scorer.is_layer:
        return lessons.layer_weight(s, scratch, lesson.label, lesson.column)
    return lessons.weight_of(s, scratch, lesson, belief)


@inner
def _has_twin(query: Query) -> bool:
    """Rows of a few categories repeat, with different labels. The last one must not rule them."""
    has_twin = False
    for search in range(query.used[SEARCHES]):
        has_twin |= query.searches[search, FOUND] > 0 and query.neighbours[search, 0, DISTANCE] == 0
    return has_twin


@inner
def _same_batch(kept: shelf.Shelf, space: int) -> int:
    """Long vectors lie thinly, so each lesson left out makes the search less like a verdict's."""
    if space == shelf.TABLE:
        return signed(min(_SAME_BATCH, kept.used[0] // 3))
    return signed(min(_SAME_BATCH_OF_VECTORS, kept.used[0] // 10))


@inner
def _search_older(s: Statistics, scratch: Scratch, label: int, news: float) -> None:
    """Weigh the neighbours again without the latest lessons, and learn what is near from those.

    An event is scored before the labels of its day have come. Its lesson then finds them on the
    shelf, and would teach the model to lean on what no prediction has.
    """
    query, kept, clock = scratch.query, s.shelf, s.history[CLOCK]
    for search in range(query.used[SEARCHES]):
        about = query.searches[search]
        if not s.rules.recency:
            hide_since(query.keys[search], kept, clock - _same_batch(kept, about[OWN]))
            select(query, search, kept.used[0])
        neighbours = query.neighbours[search][: about[FOUND]]
        rows = scratch.evidence[about[ROW] : about[ROW] + NEAREST_ROWS]
        weigh(neighbours, (kept, kept), kept.used[:0], rows)
        if about[OWN] != shelf.TABLE:
            blend(query, search, (kept, kept), scratch.evidence[about[ROW] + BLEND])
            continue
        if len(neighbours):
            metric.follow_reach(kept, neighbours[0, DISTANCE])
        if news > 0:
            metric.follow_weights(query, neighbours, kept, label, news * metric.pace(clock))
    combiner.add_up(scratch)


@inner
def _note_gaps(query: Query, kept: shelf.Shelf, slot: int, label: int, is_right: bool) -> None:
    """For each long vector of a lesson that has just been shelved. See familiarity.py."""
    for search in range(query.used[SEARCHES]):
        space = query.searches[search, OWN]
        neighbours = query.neighbours[search][: query.searches[search, FOUND]]
        if space > shelf.TABLE and len(neighbours):
            if is_right:
                familiarity.follow_reach(kept, space, neighbours, label)
            kept.lengths[space - 1, slot, shelf.GAP] = familiarity.gap_to(neighbours, label, 0.0)
