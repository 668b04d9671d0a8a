"""A text that a person has corrected keeps that label, however much the label was doubted.

Each such lesson is counted under two keys from a hash of all its features, so that another event
is hardly ever taken for it. Version 3 also *pins* the last few corrections that are not counted so:
those of tables, and those from a source that is distrusted.
"""

import math

from streamnb.jit import Floats, Ints, Words, inner, signed, times
from streamnb.models.counts import KEYS, Counts, add, cell_of, find, has_room, most_cells, size_of

CORRECTS_BELOW = 0.5  # the label's probability
PINS = 32
FINGERPRINT, LABEL = range(2)  # rows of `pinned`, whose columns come newest first
_KEY = (1 << 25) - 1
_MIX = 0x2545F4914F6CDD1D


@inner
def fingerprint(features: Words) -> int:
    """Never 0."""
    state = signed(0)
    for at in range(len(features)):
        own = times(at << 32 | signed(features[at]), _MIX)
        state ^= times(own ^ own >> 32, _MIX)
    return state | 1


@inner
def _keys_of(fingerprint: int) -> tuple[int, int]:
    return fingerprint >> 38 & _KEY, fingerprint >> 12 & _KEY


@inner
def pin(pinned: Ints, fingerprint: int, label: int) -> None:
    for at in range(pinned.shape[1] - 1, -1, -1):
        pinned[FINGERPRINT, at] = pinned[FINGERPRINT, at - 1] if at else fingerprint
        pinned[LABEL, at] = pinned[LABEL, at - 1] if at else label


@inner
def unpin(pinned: Ints, fingerprint: int) -> None:
    for at in range(pinned.shape[1]):
        if pinned[FINGERPRINT, at] == fingerprint:
            pinned[FINGERPRINT, at] = pinned[LABEL, at] = 0


@inner
def can_count(copies: Counts, classes: int) -> bool:
    return has_room(copies, signed(2), most_cells(copies, signed(2), classes))


@inner
def count(copies: Counts, fingerprint: int, label: int, amount: int) -> None:
    for key in _keys_of(fingerprint):
        add(copies, key, label, amount)


@inner
def corrected_to(copies: Counts, pinned: Ints, fingerprint: int) -> int:
    """The class that this very event is pinned to, or was corrected to most often, or -1."""
    for at in range(pinned.shape[1]):
        if pinned[FINGERPRINT, at] == fingerprint:
            return signed(pinned[LABEL, at])
    if copies.used[KEYS] == 0:
        return signed(-1)
    (key, other_key), best, most = _keys_of(fingerprint), signed(-1), 0
    entry = find(copies, key)
    for at in range(size_of(entry)):
        label, own = cell_of(copies.cells, entry, at)
        own = min(own, add(copies, other_key, label, signed(0)))
        best, most = (label, own) if own > most else (-1 if own == most else best, most)
    return best


@inner
def boost(scores: Floats, lessons: Ints, label: int, odds: float) -> float:
    """What a class's score lacks, if anything, to have these odds against all the others."""
    top, total = -math.inf, 0.0
    for other in range(len(scores)):
        if other != label and lessons[other] > 0:
            top = max(top, scores[other])
    for other in range(len(scores)):
        if other != label and lessons[other] > 0:
            total += math.exp(scores[other] - top)
    return float(max(top + math.log(total * odds) - scores[label], 0.0)) if total > 0 else 0.0
