"""From the combiner's scores to what a prediction says: its probabilities, and what it lacks."""

from streamnb.jit import Floats, Ints, inner, kernel, signed
from streamnb.models.adaptive import copies, doubt, familiarity, metric
from streamnb.models.adaptive.evidence import Scorer
from streamnb.models.adaptive.nearest import DISTANCE
from streamnb.models.adaptive.query import BASE, FOUND, SEARCHES
from streamnb.models.adaptive.shelf import TABLE
from streamnb.models.adaptive.statistics import OWNER, ROWS, Scratch
from streamnb.models.evidence import CORRECTED, PRIOR, relative_to_best, softmax, support
from streamnb.models.fields import KIND, START, STOP
from streamnb.models.protocol import ENOUGH, UNFAMILIAR
from streamnb.packing import TEXT
from streamnb.readings import SPAM

_SURE, _SURER = 10.0, 12.0  # log odds


def junk_in(classes: list[str]) -> int:
    """The column of the class whose verdict loses a message, or -1."""
    return classes.index(SPAM) if SPAM in classes else -1


@kernel
def temper(scores: Floats, lessons: Ints) -> None:
    """No amount of evidence supports odds past all experience, so a lead levels off:

    x above 10 becomes 10 + 12y / (12 + y), for y = x - 10. That keeps the order of the leads.
    """
    relative_to_best(scores, lessons, -1e300)
    for label in range(len(scores)):
        excess = -scores[label] - _SURE
        if excess > 0:
            scores[label] = -_SURE - _SURER * excess / (_SURER + excess)


@inner
def _corrected_column(scorer: Scorer, scratch: Scratch, fingerprint: int) -> int:
    """The class that this very event was corrected to, in a layer or else in its base. Or -1."""
    column = signed(-1)
    for side in range(1 + scorer.is_layer):
        s = scorer.base if side else scorer.own
        label = copies.corrected_to(s.copies, s.pinned, fingerprint)
        if label >= 0 and column < 0:
            column = scorer.columns[label] if scorer.is_layer and not side else label
    return column if column >= 0 and scratch.lessons[column] > 0 else signed(-1)


@inner
def _knows_no_token(scratch: Scratch) -> bool:
    """Of the event's longest field. Others may hold what every event has, such as its length."""
    longest, is_known = 0, True
    for row in range(scratch.used[ROWS]):
        position = scratch.rows[row, OWNER]
        if position < 0 or scratch.fields[position, KIND] != TEXT:
            continue
        tokens = scratch.fields[position, STOP] - scratch.fields[position, START]
        if tokens > longest:  # so this is the field's first row, of shared evidence
            longest, is_known = tokens, False
            for evidence in scratch.evidence[row]:
                is_known |= evidence != 0
    return not is_known


@inner
def _likeliest(p: Floats) -> int:
    best = signed(0)
    for label in range(len(p)):
        best = label if p[label] > p[best] else best
    return best


@inner
def _is_unfamiliar(scorer: Scorer, scratch: Scratch, p: Floats) -> bool:
    """Whether it lies far from the lessons or, where none are searched, has strange words."""
    query, shelf = scratch.query, scorer.base.shelf
    for search in range(query.used[SEARCHES]):
        space, found = query.searches[search, BASE], query.searches[search, FOUND]
        neighbours = query.neighbours[search][:found]
        if found and (
            metric.is_out_of_reach(shelf, neighbours[0, DISTANCE])
            if space == TABLE
            else familiarity.is_out_of_reach(shelf, space, neighbours, _likeliest(p))
        ):
            return True
    return bool(query.used[SEARCHES] == 0 and _knows_no_token(scratch))


@inner
def decide(
    scorer: Scorer, scratch: Scratch, fingerprint: int, is_text: bool, junk: int, p: Floats
) -> int:
    """Write the probabilities, and return what is lacking, for an event with a known field.

    A correction of this very event, or else the discount for lopsided lessons, goes into a row past
    the combiner's. Without a fingerprint, no correction is looked for.
    """
    version, row = scorer.own.rules.version, scratch.used[ROWS]
    corrected = _corrected_column(scorer, scratch, fingerprint) if fingerprint else signed(-1)
    extra = scratch.evidence[row]
    extra[:] = 0.0
    if corrected >= 0:
        odds = doubt.odds_of_label(scorer.own)
        extra[corrected] = copies.boost(scratch.scores, scratch.lessons, corrected, odds)
    elif version > 2 and is_text and 0 <= junk < len(scorer.base.lessons):
        extra[junk] = -doubt.discount(scorer.base.lessons, junk)
    for label in range(len(p)):
        p[label] = scratch.scores[label] + extra[label]
    scratch.rows[row, OWNER] = CORRECTED if corrected >= 0 else PRIOR
    scratch.weights[row] = 1.0
    if version > 2:
        temper(p, scratch.lessons)
    softmax(p, scratch.lessons)
    is_lone = support(scratch.lessons) == 0
    if version > 2 and is_lone:
        # The only class is not certain: the next lesson may bring another (Laplace's rule).
        for label in range(len(p)):
            p[label] *= (scratch.lessons[label] + 1) / (scratch.lessons[label] + 2)
    if corrected >= 0:
        return signed(ENOUGH)
    lacking = signed(ENOUGH)
    if is_text:
        lacking = doubt.lacking(scratch.scores, scratch.lessons, scorer.base.lessons, junk)
    if version > 2 and lacking == ENOUGH and not is_lone and _is_unfamiliar(scorer, scratch, p):
        return signed(UNFAMILIAR)
    return lacking
