"""One suspect label must not carry a text's near-copies to the opposite verdict.

Lessons that the model already knew leave no counts. So a contrary lesson would own all the rare
tokens of its text, however many copies were labelled before. It therefore gets only the weight that
brings its own text near the boundary, as in a passive-aggressive update. A second such label is no
longer suspect, and counts in full. copies.py sees to the very same text.
"""

from streamnb.jit import Words, inner, signed
from streamnb.models.adaptive.doubt import ALARMING, FEW, LOPSIDED
from streamnb.models.adaptive.lessons import Lesson
from streamnb.models.adaptive.statistics import OWNER, ROWS, Scratch, Statistics
from streamnb.models.adaptive.tokens import add_token, token_scale
from streamnb.models.counts import CLASS_BITS, cell_of, find, size_of
from streamnb.models.fields import KIND, START, STOP, holds_tokens
from streamnb.models.keys import key_of

_EVEN_FROM, _LEAST_AIM = -7.0, -1.5  # log odds of the label, before and after its lesson
_SURE_JUNK = 9.0  # log odds, which a few labelled copies reach
_HALVINGS = 8


@inner
def restrained(
    s: Statistics, scratch: Scratch, features: Words, lesson: Lesson, weight: int
) -> int:
    """The part of the weight that takes the label's lead x to max((x + 7) / 2, -1.5).

    Or all of it where surprises are to be expected: after many, and in a class that lacks lessons.
    So too for a rescue from junk that was not very sure: doubting it would lose the next message.
    """
    label = lesson.label
    rival = _rival(s, scratch, label)
    lead, pair = scratch.scores[label] - scratch.scores[rival], (label, rival)
    lacks_lessons = s.lessons[label] < FEW and s.lessons[rival] > LOPSIDED * s.lessons[label]
    is_rescue = rival == lesson.junk and lead > -_SURE_JUNK
    if lacks_lessons or s.surprise[0] > ALARMING or is_rescue:
        return weight
    rise = max((lead - _EVEN_FROM) / 2, _LEAST_AIM) - lead
    aim = _lead_of_tokens(s, scratch, features, pair, signed(0)) + rise
    too_little, enough = signed(0), weight
    for _ in range(_HALVINGS):
        middle = (too_little + enough) // 2
        if _lead_of_tokens(s, scratch, features, pair, middle) < aim:
            too_little = middle
        else:
            enough = middle
    return enough


@inner
def _rival(s: Statistics, scratch: Scratch, label: int) -> int:
    """The likeliest other class."""
    rival, scores = label, scratch.scores
    for other in range(len(scores)):
        if other != label and s.lessons[other] > 0:
            rival = other if rival == label or scores[other] > scores[rival] else rival
    return rival


@inner
def _lead_of_tokens(
    s: Statistics, scratch: Scratch, features: Words, pair: tuple[int, int], weight: int
) -> float:
    """For the first class over the second, if the event were the first's lesson of this weight."""
    (label, rival), used, lead = pair, scratch.used[ROWS], 0.0
    spare = scratch.evidence[used : used + 2]
    for row in range(1, used):
        position = scratch.rows[row, OWNER]
        is_second_of_field = position >= 0 and position == scratch.rows[row - 1, OWNER]
        if not is_second_of_field or not holds_tokens(scratch.fields[position]):
            continue
        field = scratch.fields[position]
        for column in pair:
            spare[0, column] = spare[1, column] = 0.0
        for at in range(field[START], field[STOP]):
            entry = find(s.counts, key_of(signed(features[at]), field[KIND], s.spaces))
            size = _cells_with(s, scratch, entry, label, weight)
            add_token(scratch.cells, signed(0), size, scratch.rates, spare)
        shared = scratch.weights[row - 1] * (spare[0, label] - spare[0, rival])
        exclusive = scratch.weights[row] * (spare[1, label] - spare[1, rival])
        lead += (shared + exclusive) * token_scale(field[KIND], field[STOP] - field[START])
    return lead


@inner
def _cells_with(s: Statistics, scratch: Scratch, entry: int, label: int, weight: int) -> int:
    """Write a token's cells, with the weight added in one class. Returns how many there are."""
    scratch.cells[0], size = weight << CLASS_BITS | (label + 1), signed(1)
    for at in range(size_of(entry)):
        other, count = cell_of(s.counts.cells, entry, at)
        if other == label:
            scratch.cells[0] += count << CLASS_BITS
        elif count > 0:
            scratch.cells[size] = count << CLASS_BITS | (other + 1)
            size += 1
    return size
