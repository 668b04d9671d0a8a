"""An event's evidence: a row for each of the combiner's inputs, with its weight."""

import math
from typing import NamedTuple

import numpy as np

from streamnb.jit import Floats, Ints, Words, inner, kernel, signed
from streamnb.models.adaptive import likeness, nearest, query
from streamnb.models.adaptive.blend import blend
from streamnb.models.adaptive.query import BASE, FOUND, OWN, ROW, SEARCHES
from streamnb.models.adaptive.shelf import NOWHERE, TABLE
from streamnb.models.adaptive.statistics import (
    CLOCK,
    INPUT,
    OWNER,
    PAIRS,
    ROWS,
    UNIT,
    Scratch,
    Statistics,
)
from streamnb.models.adaptive.tokens import (
    SPARE,
    Layer,
    Tables,
    join_cells,
    layer_entry,
    set_rates,
    token_evidence,
    token_scale,
)
from streamnb.models.adaptive.values import add_moments, catch_up, number_evidence
from streamnb.models.adaptive.vectors import note_rows, vector_evidence
from streamnb.models.counts import CLASS_BITS, cell_of, find, size_of
from streamnb.models.evidence import ALIKE, NEAREST, PRIOR, VALUE_PAIRS, relative_to_best
from streamnb.models.explanation import FOR_FIRST, FOR_SECOND, ODDS
from streamnb.models.fields import INPUT as FIRST_INPUT
from streamnb.models.fields import KIND, SLOT, START, STOP, UNKNOWN, has_text, number_of
from streamnb.models.keys import key_of, pair_values
from streamnb.packing import CATEGORY, NUMBER, TEXT, VECTOR

CLIP = -4.0  # of a number's evidence, relative to the best class
_VECTOR_CLIP = -12.0
# The first inputs are the prior's, one for each time scale. So many after those come the two of the
# value pairs, and from version 2 on that of the bias, and from version 3 on that of the weights.
PAIR_INPUT, BIAS_INPUT = 0, 2


class Scorer(NamedTuple):
    """A model alone is its own `base`. For a layer that is its parent."""

    own: Statistics
    base: Statistics
    columns: Ints  # where a layer's classes are in the scratch; empty for a model alone
    is_layer: bool


@inner
def _tables(scorer: Scorer, scratch: Scratch) -> Tables:
    own, base = scorer.own, scorer.base
    layer = Layer(own.counts, own.spaces, own.class_weights, scorer.columns)
    in_vectors = base.rules.version > 2 and len(scratch.rates) == 2
    working = scratch.rates, scratch.cells, scratch.lookups, scratch.terms, scratch.overlaps
    weight = base.class_weights.sum() + 1
    return Tables(base.counts, base.spaces, weight, layer, *working, in_vectors)


@inner
def _new_rows(scratch: Scratch, weights: Floats, first_input: int, owner: int, count: int) -> slice:
    first = scratch.used[ROWS]
    for at in range(count):
        scratch.rows[first + at, INPUT], scratch.rows[first + at, OWNER] = first_input + at, owner
        scratch.weights[first + at] = weights[first_input + at]
        for label in range(len(scratch.scores)):
            scratch.evidence[first + at, label] = 0.0
    scratch.used[ROWS] += count
    return slice(first, first + count)


@inner
def _start(scorer: Scorer, scratch: Scratch, is_text: bool) -> None:
    """Set the classes in force, their rates, and the prior: log(count + 0.01) on each time scale.

    A class whose lessons weigh much has many words, and so draws texts that are not its own. The
    row log(their weight + 0.2) lets the combiner make up for that.

    A class that only the layer has is like the parent's smallest.
    """
    base, lessons, smallest = scorer.base, scratch.lessons, 0
    scales = len(base.class_counts)
    set_rates(base, is_text, scratch.rates)
    for label in range(len(lessons)):
        scratch.overlaps[label] = 0.0
        lessons[label] = base.lessons[label] if label < len(base.lessons) else 0
        if lessons[smallest] == 0 or 0 < lessons[label] < lessons[smallest]:
            smallest = label if label < len(base.lessons) else smallest
    scratch.used[ROWS] = 0
    _new_rows(scratch, base.weights, signed(0), signed(PRIOR), scales)
    biases = base.rules.version - 1
    _new_rows(scratch, base.weights, scales + BIAS_INPUT, signed(PRIOR), biases)
    if biases > 0:
        scratch.evidence[scales, 0] = 1.0
    for label in range(len(lessons)):
        like = smallest if scorer.is_layer and lessons[label] == 0 else label
        scratch.rates[label] = scratch.rates[like]
        for scale in range(scales):
            scratch.evidence[scale, label] = math.log(base.class_counts[scale, like] + 0.01)
        if biases > 1 and is_text:
            scratch.evidence[scales + 1, label] = math.log(base.class_weights[like] / UNIT + SPARE)
    for label in range(len(scorer.columns)):
        lessons[scorer.columns[label]] += scorer.own.lessons[label]


@inner
def _entries(scorer: Scorer, scratch: Scratch, position: int) -> tuple[int, int]:
    """Of a field of numbers, in the base's `places` and in the layer's."""
    slot, own = scratch.base_fields[position, SLOT], scratch.fields[position, SLOT]
    entry = find(scorer.base.numbers.places, slot) if slot != UNKNOWN else 0
    return entry, find(scorer.own.numbers.places, own) if scorer.is_layer and own != UNKNOWN else 0


@inner
def _number_rows(
    scorer: Scorer, scratch: Scratch, position: int, value: float, rows: Floats
) -> None:
    own, base, by_class = scorer.own, scorer.base, scratch.moments
    slot, own_slot = scratch.base_fields[position, SLOT], scratch.fields[position, SLOT]
    entry, own_entry = _entries(scorer, scratch, position)
    if entry != 0 and base.rules.version == 1:  # which is the same now as later, bit for bit
        catch_up(base, slot)
    steps = base.history[CLOCK] - base.clocks[slot] if entry != 0 else 0
    own_steps = own.history[CLOCK] - own.clocks[own_slot] if own_entry != 0 else 0
    for scale in range(len(rows)):
        for label in range(len(by_class)):
            by_class[label, 0] = by_class[label, 1] = by_class[label, 2] = 0.0
        add_moments(base.numbers, entry, scale, steps, scorer.columns[:0], by_class)
        own_scale = min(scale, len(own.class_counts) - 1)
        add_moments(own.numbers, own_entry, own_scale, own_steps, scorer.columns, by_class)
        number_evidence(by_class, value, rows[scale])
        relative_to_best(rows[scale], scratch.lessons, CLIP)


@inner
def _vector_rows(
    scorer: Scorer, scratch: Scratch, position: int, words: Words, rows: Floats
) -> None:
    ours, theirs, vector = scorer.base.numbers, scorer.own.numbers, words.view(np.float64)
    entry, own_entry = _entries(scorer, scratch, position)
    note_rows(ours, entry, scorer.columns[:0], scratch.first_rows[0])
    note_rows(theirs, own_entry, scorer.columns, scratch.first_rows[1])
    overall = scratch.overall[: len(vector)]
    vector_evidence((ours.moments, theirs.moments), scratch.first_rows, vector, overall, rows)
    for row in range(2):
        relative_to_best(rows[row], scratch.lessons, _VECTOR_CLIP)


@inner
def _token_rows(tables: Tables, kind: int, tokens: Words, scale: float, rows: Floats) -> None:
    token_evidence(tables, kind, tokens, rows)
    for label in range(len(tables.rates)):
        rows[0, label] *= scale
        rows[1, label] *= scale


@inner
def _likeness_row(scorer: Scorer, scratch: Scratch) -> None:
    """Of weight 1, and only where the event is like a layer's lessons."""
    row = scratch.used[ROWS]
    for label in range(len(scorer.columns)):
        column = scorer.columns[label]
        boost = likeness.boost(scorer.own, label, scratch.overlaps[column])
        if boost > 0:
            if row == scratch.used[ROWS]:
                _new_rows(scratch, scorer.own.weights, signed(0), signed(ALIKE), signed(1))
            scratch.weights[row], scratch.evidence[row, column] = 1.0, boost


@inner
def _nearest_rows(scorer: Scorer, features: Words, count: int, scratch: Scratch) -> None:
    """A layer's lessons are often of one class, so they are only searched beside its parent's."""
    asked, shelves = scratch.query, (scorer.base.shelf, scorer.own.shelf)
    query.prepare(asked, features, shelves, (scratch.base_fields[:count], scratch.fields[:count]))
    for search in range(asked.used[SEARCHES]):
        about = asked.searches[search]
        if about[BASE] == NOWHERE:
            continue
        query.measure(asked, search, shelves, scorer.is_layer and about[OWN] != NOWHERE)
        nearest.select(asked, search, shelves[BASE].used[0])
        size = signed(nearest.NEAREST_ROWS if about[BASE] == TABLE else nearest.VECTOR_ROWS)
        inputs = scorer.base.shelf.inputs[about[BASE]], signed(NEAREST), size
        about[ROW] = scratch.used[ROWS]
        rows = scratch.evidence[_new_rows(scratch, scorer.base.weights, *inputs)]
        nearest.weigh(asked.neighbours[search][: about[FOUND]], shelves, scorer.columns, rows)
        if about[BASE] != TABLE:
            blend(asked, search, shelves, rows[nearest.BLEND])


@inner
def fill_evidence(scorer: Scorer, features: Words, count: int, scratch: Scratch) -> None:
    """Fill the scratch's rows, once the event's `count` fields are located there."""
    fields, base_fields = scratch.fields[:count], scratch.base_fields[:count]
    _start(scorer, scratch, has_text(base_fields))
    tables = _tables(scorer, scratch)
    scratch.used[PAIRS] = pairs = pair_values(
        features, fields, base_fields, scratch.keys, scratch.pairs
    )
    if pairs > 0:
        inputs = len(scorer.base.class_counts) + PAIR_INPUT, signed(VALUE_PAIRS), signed(2)
        rows = scratch.evidence[_new_rows(scratch, scorer.base.weights, *inputs)]
        scale = token_scale(signed(CATEGORY), pairs)
        _token_rows(tables, signed(TEXT), scratch.pairs[:pairs], scale, rows)
    for position in range(count):
        field, weights = base_fields[position], scorer.base.weights
        scales = len(scorer.base.class_counts)
        if field[SLOT] == UNKNOWN:
            field, weights = fields[position], scorer.own.weights
            scales = len(scorer.own.class_counts)
        if field[SLOT] == UNKNOWN:
            continue
        size = scales if field[KIND] == NUMBER else 2
        rows = scratch.evidence[_new_rows(scratch, weights, field[FIRST_INPUT], position, size)]
        words = features[field[START] : field[STOP]]
        if field[KIND] == NUMBER:
            _number_rows(scorer, scratch, position, number_of(features, field, signed(0)), rows)
        elif field[KIND] == VECTOR:
            _vector_rows(scorer, scratch, position, words, rows)
        else:
            _token_rows(tables, field[KIND], words, token_scale(field[KIND], len(words)), rows)
    _nearest_rows(scorer, features, count, scratch)
    _likeness_row(scorer, scratch)


@kernel
def trace(
    scorer: Scorer, scratch: Scratch, row: int, tokens: Words, pair: tuple[int, int], out: Floats
) -> None:
    """See `Weighed.trace`, for the tokens that made a row and the next. Overwrites the evidence."""
    tables, rows, owner = _tables(scorer, scratch), scratch.evidence[:2], scratch.rows[row, OWNER]
    kind = signed(TEXT) if owner == VALUE_PAIRS else scratch.fields[owner, KIND]
    scale = token_scale(signed(CATEGORY) if owner == VALUE_PAIRS else kind, len(tokens))
    (first, second), shared, exclusive = pair, scratch.weights[row], scratch.weights[row + 1]
    for at in range(len(tokens)):
        for label in range(len(scratch.scores)):
            rows[0, label] = rows[1, label] = 0.0
        _token_rows(tables, kind, tokens[at : at + 1], scale, rows)
        ours = shared * rows[0, first] + exclusive * rows[1, first]
        theirs = shared * rows[0, second] + exclusive * rows[1, second]
        token = signed(tokens[at])
        entry = find(tables.counts, key_of(token, kind, tables.spaces))
        own = layer_entry(tables, token, kind)
        join_cells(tables, entry, own)
        out[at, ODDS] = ours - theirs
        out[at, FOR_FIRST] = ours * _own_part(tables, entry, own, first)
        out[at, FOR_SECOND] = -theirs * _own_part(tables, entry, own, second)


@inner
def _own_part(tables: Tables, entry: int, own: int, column: int) -> float:
    """The share of a class's evidence that a count of 1 stands for, in the model that was asked."""
    joined, layer = max(tables.cells[column] >> CLASS_BITS, 1), tables.layer
    if len(layer.columns) == 0:
        return float(1 / joined)
    inherited = taught = 0
    for at in range(size_of(entry)):
        label, count = cell_of(tables.counts.cells, entry, at)
        inherited += count * (label == column)
    for at in range(size_of(own)):
        label, count = cell_of(layer.counts.cells, own, at)
        taught += count * (layer.columns[label] == column)
    return float((joined - inherited) / joined / max(taught, 1))
