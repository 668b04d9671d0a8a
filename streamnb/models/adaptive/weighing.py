"""One event's evidence, laid out for an explanation."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from streamnb.jit import Floats, Words
from streamnb.models.adaptive import evidence, shelf, steps
from streamnb.models.adaptive.evidence import Scorer
from streamnb.models.adaptive.nearest import NEAREST_ROWS, VECTOR_ROWS
from streamnb.models.adaptive.query import BASE, SEARCHES
from streamnb.models.adaptive.statistics import OWNER, Scratch, new_scratch
from streamnb.models.adaptive.verdict import junk_in, temper
from streamnb.models.base import Size
from streamnb.models.evidence import SCORE_ONLY, TEMPERED, events_of
from streamnb.models.explanation import Neighbour, Weighed
from streamnb.models.fields import SLOT, START, STOP, UNKNOWN
from streamnb.models.numbers import row_of

_UNUSUAL, _ENOUGH_VALUES = 2.5, 5  # standard deviations; lessons of a class


def weigh(scorer: Scorer, classes: list[str], words: Words) -> Weighed:
    scratch = new_scratch(len(classes), *Size.of(words))
    events = events_of([words.tobytes()], [SCORE_ONLY], len(classes))
    steps.run(scorer, scratch, junk_in(classes), events, 0)
    rows, pairs = scratch.used.tolist()
    rows += bool(scratch.evidence[rows].any())  # see `verdict.decide`
    owners = scratch.rows[:rows, OWNER].tolist()

    def trace(owner: int, tokens: Words, pair: tuple[int, int]) -> Floats:
        traced = np.zeros((len(tokens), 3))
        evidence.trace(scorer, scratch, owners.index(owner), tokens, pair, traced)
        return traced

    scores = scratch.weights[:rows, None] * scratch.evidence[:rows]
    weighed = Weighed(classes, scratch.lessons, owners, scores, scratch.pairs[:pairs], trace)
    weighed = weighed._replace(neighbours=list(_neighbours(scorer, scratch, scores)))
    if scorer.own.rules.version < 3:
        return weighed
    return _tempered(weighed)._replace(remark=partial(_remark, scorer, scratch, classes, words))


def _tempered(weighed: Weighed) -> Weighed:
    """With a row for what the limit of certainty takes away, if it takes any."""
    totals, in_force = weighed.evidence.sum(axis=0), weighed.lessons > 0
    tempered = totals.copy()
    temper(tempered, weighed.lessons)
    change = np.where(in_force, tempered - (totals - totals[in_force].max()), 0.0)
    if not change.any():
        return weighed
    rows = np.vstack([weighed.evidence, change])
    return weighed._replace(owners=[*weighed.owners, TEMPERED], evidence=rows)


def _neighbours(scorer: Scorer, scratch: Scratch, scores: Floats) -> Iterator[Neighbour]:
    """Space by space, and nearest first. A class's evidence is split among its votes."""
    query, shelves = scratch.query, (scorer.base.shelf, scorer.own.shelf)
    searches = query.searches[: query.used[SEARCHES]].tolist()
    for search, (space, *_, found, row) in enumerate(searches):
        neighbours = query.neighbours[search, :found].tolist()
        size = NEAREST_ROWS if space == shelf.TABLE else VECTOR_ROWS
        by_class = scores[row : row + size].sum(axis=0).tolist()
        votes = [0.0] * len(by_class)
        for _, column, _, _, vote in neighbours:
            votes[int(column)] += vote
        for distance, column, side, slot, vote in neighbours:
            when, place = shelves[int(side)].lessons[[shelf.WHEN, shelf.PLACE], int(slot)].tolist()
            score = by_class[int(column)] * vote / votes[int(column)]
            is_inherited = scorer.is_layer and side == BASE
            yield Neighbour(int(column), distance, place, when, is_inherited, score)


def _remark(
    scorer: Scorer,
    scratch: Scratch,
    classes: list[str],
    words: Words,
    position: int,
    pair: tuple[int, int],
) -> str | None:
    """See `Weighed.remark`. A layer's numbers are measured against its parent's."""
    field, numbers = scratch.base_fields[position].tolist(), scorer.base.numbers
    if field[SLOT] == UNKNOWN:
        return None
    value, unusual, usual = words[field[START] : field[STOP]].view(np.float64).item(), [], []
    for label in pair:
        row = row_of(numbers.places, field[SLOT], label)
        count, mean, squares = numbers.moments[row, 0].tolist() if row >= 0 else (0, 0, 0)
        if count < _ENOUGH_VALUES:
            continue
        spread, side = math.sqrt(max(squares, 0) / count), "high" if value > mean else "low"
        if abs(value - mean) <= _UNUSUAL * spread:
            usual.append(f"usual for {classes[label]}")
        else:
            typical = f"{mean:.4g} ± {spread:.2g}" if spread else f"always {mean:.15g}"
            unusual.append(f"unusually {side} for {classes[label]} ({typical})")
    return f"{value:.15g} is {', and '.join(unusual + usual)}" if unusual else None
