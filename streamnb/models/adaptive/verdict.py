"""From the combiner's scores to what a prediction says: its probabilities, and what it lacks."""

from streamnb.jit import Floats, Ints, Words, inner, kernel, signed
from streamnb.models.adaptive import copies, doubt, familiarity, metric
from streamnb.models.adaptive.evidence import Scorer
from streamnb.models.adaptive.nearest import DISTANCE
from streamnb.models.adaptive.query import BASE, FOUND, SEARCHES
from streamnb.models.adaptive.shelf import TABLE
from streamnb.models.adaptive.statistics import OWNER, ROWS, Scratch, Statistics
from streamnb.models.counts import cell_of, find, size_of
from streamnb.models.evidence import CORRECTED, PRIOR, relative_to_best, softmax, support
from streamnb.models.fields import KIND, SLOT, START, STOP, UNKNOWN, field_count
from streamnb.models.keys import key_of
from streamnb.models.protocol import ENOUGH, UNFAMILIAR
from streamnb.packing import TEXT
from streamnb.readings import SPAM

_SURE, _SURER = 10.0, 12.0  # log odds
_ONE_KNOWN_IN = 4  # tokens of a familiar text, at least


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
def _is_known(s: Statistics, token: int) -> bool:
    entry, total = find(s.counts, key_of(token, signed(TEXT), s.spaces)), 0
    for at in range(size_of(entry)):
        total += cell_of(s.counts.cells, entry, at)[1]
    return total > 0


@inner
def _has_strange_words(scorer: Scorer, scratch: Scratch, features: Words) -> bool:
    """Whether it has text, and in no field of it are enough tokens known.

    Any text has a few: that of its length, its signs, and those whose hash is another's too.
    """
    has_text = False
    for position in range(field_count(features)):
        field = scratch.fields[position]
        is_read = max(field[SLOT], scratch.base_fields[position, SLOT]) != UNKNOWN
        if field[KIND] != TEXT or not is_read:
            continue
        has_text, missing = True, 2 + (field[STOP] - field[START]) // _ONE_KNOWN_IN
        for at in range(field[START], field[STOP]):
            token = signed(features[at])
            if _is_known(scorer.base, token) or (scorer.is_layer and _is_known(scorer.own, token)):
                missing -= 1
            if missing == 0:
                return False
    return has_text


@inner
def _likeliest(p: Floats) -> int:
    best = signed(0)
    for label in range(len(p)):
        best = label if p[label] > p[best] else best
    return best


@inner
def _is_unfamiliar(scorer: Scorer, scratch: Scratch, features: Words, p: Floats) -> bool:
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
    return bool(query.used[SEARCHES] == 0 and _has_strange_words(scorer, scratch, features))


@inner
def decide(
    scorer: Scorer,
    scratch: Scratch,
    features: Words,
    fingerprint: int,
    is_text: bool,
    junk: int,
    p: Floats,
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
    is_judged = version > 2 and lacking == ENOUGH and not is_lone
    if is_judged and _is_unfamiliar(scorer, scratch, features, p):
        return signed(UNFAMILIAR)
    return lacking
