"""Evidence from tokens."""

import math
from typing import NamedTuple

from streamnb.jit import Floats, Ints, Words, inner, signed
from streamnb.models.adaptive import two_classes
from streamnb.models.adaptive.likeness import overlap
from streamnb.models.adaptive.statistics import AT_ONCE, UNIT, Statistics
from streamnb.models.counts import CLASS_BITS, Counts, both_cells, cell_of, find, find_all, size_of
from streamnb.models.evidence import rivals
from streamnb.models.keys import Spaces, key_of
from streamnb.packing import TEXT

SPARE = 0.2  # lessons


class Layer(NamedTuple):
    counts: Counts
    spaces: Spaces
    weights: Ints  # by class
    columns: Ints  # of its classes in the scratch; empty where there is no layer


class Tables(NamedTuple):
    """All that it takes to weigh a token."""

    counts: Counts  # the base's
    spaces: Spaces
    weight: int  # of all the base's lessons
    layer: Layer
    rates: Floats
    cells: Ints
    lookups: Ints
    terms: Floats
    overlaps: Floats
    in_vectors: bool  # by two_classes.py, whose last bits differ, and so only from version 3 on


@inner
def token_scale(kind: int, tokens: int) -> float:
    """The tokens of a field repeat each other, so their evidence grows with the square root."""
    return 0.4 / math.sqrt(tokens + 3) if kind == TEXT else 1 / math.sqrt(tokens + 1)


@inner
def set_rates(s: Statistics, is_text: bool, rates: Floats) -> None:
    """r = k * N / sqrt((n + spare) * (m + spare)), for N = the mean n + spare.

    n is the weight of a class's lessons, and m that of their tokens, scaled to the same total. A
    count times r is what it would be if all classes had been taught alike. k is
    sqrt(8K + keener). For a text it is sqrt(3K + 3) * N**(1/4) from version 3 on, so that a rare
    word says more as the model grows.
    """
    classes, total, spare = rivals(s.lessons) + 1, s.class_weights.sum(), SPARE * UNIT
    mean = total / classes + spare
    keenness = 8 * classes + s.rules.keener
    if s.rules.version > 2 and is_text:
        keenness = (3 * classes + 3) * math.sqrt(mean / UNIT)
    scale = math.sqrt(keenness) * mean / UNIT
    per_token = total / max(s.class_tokens.sum(), 1)
    for label in range(len(s.lessons)):
        n, m = s.class_weights[label], s.class_tokens[label] * per_token
        rates[label] = scale / math.sqrt((n + spare) * (m + spare))


@inner
def add_token(cells: Ints, entry: int, size: int, rates: Floats, rows: Floats) -> None:
    """With u = count * rate in a class, and U the sum of u over the classes:

    rows[0] += log(1 + U) * u / U          shared: each class gets its part
    rows[1] += log(1 + U) * (u / U)**16    exclusive: only a class that has nearly all gets any
    """
    total = 0.0
    for at in range(size):
        label, count = cell_of(cells, entry, at)
        total += count * rates[label]
    if total > 0:
        strength, inverse = math.log(1 + total), 1 / total
        for at in range(size):
            label, count = cell_of(cells, entry, at)
            share = count * rates[label] * inverse
            rows[0, label] += strength * share
            rows[1, label] += strength * two_classes.sixteenth_power(share)


@inner
def join_cells(tables: Tables, entry: int, layer_entry: int) -> None:
    """Write a cell for each class: a token's count in the base, plus max(c - 2fW, 0) / 2.

    c is the layer's count, in a class whose lessons weigh W, and f the share of the base's lessons
    that hold the token. A user's lessons are often of one class. Counted plainly, their common
    words would pull all events to it. This also adds the token to the event's overlaps.
    """
    cells, layer, total = tables.cells, tables.layer, 0
    for label in range(len(cells)):
        cells[label] = label + 1
    for at in range(size_of(entry)):
        label, count = cell_of(tables.counts.cells, entry, at)
        cells[label] += count << CLASS_BITS
        total += count
    for at in range(size_of(layer_entry)):
        label, count = cell_of(layer.counts.cells, layer_entry, at)
        column, weight, usual = layer.columns[label], layer.weights[label], total / tables.weight
        cells[column] += int(max(count - 2 * usual * weight, 0.0) / 2) << CLASS_BITS
        tables.overlaps[column] += overlap(count / UNIT, usual, weight / UNIT)


@inner
def layer_entry(tables: Tables, token: int, kind: int) -> int:
    layer = tables.layer
    return (
        find(layer.counts, key_of(token, kind, layer.spaces)) if len(layer.columns) else signed(0)
    )


@inner
def token_evidence(tables: Tables, kind: int, tokens: Words, rows: Floats) -> None:
    """Add the shared and exclusive evidence of the known tokens, after `set_rates`."""
    for first in range(0, len(tokens), AT_ONCE):
        some = tokens[first : first + AT_ONCE]
        entries, homes = tables.lookups[0][: len(some)], tables.lookups[1][: len(some)]
        for at in range(len(some)):
            entries[at] = key_of(signed(some[at]), kind, tables.spaces)
        find_all(tables.counts, entries, homes)
        if tables.in_vectors:
            firsts, seconds = tables.lookups[1][: len(some)], tables.lookups[2][: len(some)]
            both_cells(tables.counts.cells, entries, firsts, seconds)
            _join_layer(tables, kind, some, entries, firsts, seconds)
            two_classes.add_tokens(firsts, seconds, tables.rates, tables.terms, rows)
        else:
            _add_each(tables, kind, some, entries, rows)


@inner
def _join_layer(
    tables: Tables, kind: int, tokens: Words, entries: Ints, firsts: Ints, seconds: Ints
) -> None:
    """Replace the two cells of each token that a layer has too."""
    if len(tables.layer.columns) == 0:
        return
    for at in range(len(tokens)):
        own = layer_entry(tables, signed(tokens[at]), kind)
        if own != 0:
            join_cells(tables, entries[at], own)
            firsts[at], seconds[at] = tables.cells[0], tables.cells[1]


@inner
def _add_each(tables: Tables, kind: int, tokens: Words, entries: Ints, rows: Floats) -> None:
    for at in range(len(tokens)):
        entry, own = entries[at], layer_entry(tables, signed(tokens[at]), kind)
        if own != 0:
            join_cells(tables, entry, own)
            add_token(tables.cells, signed(0), len(tables.cells), tables.rates, rows)
        elif entry != 0:
            add_token(tables.counts.cells, entry, size_of(entry), tables.rates, rows)
