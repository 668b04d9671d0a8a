"""The arrays that are an adaptive model."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamnb.jit import Floats, Ints, Words
from streamnb.models.adaptive.nearest import VECTOR_ROWS
from streamnb.models.adaptive.query import Query, new_query
from streamnb.models.adaptive.shelf import SPACES, Shelf
from streamnb.models.adaptive.sources import Sources
from streamnb.models.adaptive.versions import Rules
from streamnb.models.counts import Counts
from streamnb.models.fields import COLUMNS
from streamnb.models.keys import REACH, Spaces
from streamnb.models.numbers import Numbers

UNIT = 1 << 16  # a lesson's full weight: counts are integers, so that subtraction is exact
DECAY = (1.0, 0.5 ** (1 / 200), 0.5 ** (1 / 10))  # of each time scale, for a step of the clock
SCALES = len(DECAY)  # with recency. Without, there is only the first.
# `history`: how often the time scales have decayed, the last lesson's class, how many in a row had
# it, and how often a lesson went back to a known class after another.
CLOCK, LAST, RUN, RETURNS = range(4)
MAX_INPUTS = 200  # a step of the combiner costs their square, so later fields share their weights
INPUT, OWNER = range(2)
ROWS, PAIRS = range(2)
AT_ONCE = 256  # tokens that are looked up together


class Statistics(NamedTuple):
    """A class is an index along K, and a field of numbers has a slot along N."""

    spaces: Spaces
    directory: Ints
    lessons: Ints  # (K) in force. A class with none is not predicted.
    counts: Counts  # by token: the weights of the lessons that hold it
    numbers: Numbers
    rules: Rules
    clocks: Ints  # (N) up to which the field's moments have decayed
    history: Ints  # (4)
    class_weights: Ints  # (K) the sum of the lessons' weights
    class_tokens: Ints  # (K) the same, each times its number of tokens
    class_counts: Floats  # (time scales, K)
    weights: Floats  # (inputs) the combiner's
    covariance: Floats  # (inputs, inputs)
    mislabelled: Floats  # (2, K) see doubt.py
    surprise: Floats  # (1) see doubt.py
    copies: Counts  # see copies.py
    overlaps: Ints  # (K) of a layer's lessons: see likeness.py
    first_variances: Floats  # (inputs)
    pinned: Ints  # see copies.py. This and the next two are empty before version 3.
    shelf: Shelf
    sources: Sources


class Scratch(NamedTuple):
    """Working space for one event. A kernel holds the GIL, so models and threads can share it.

    An event is scored by a *base*: the model itself, or the parent of a layer. The base's classes
    come first along K.
    """

    fields: Ints  # as the model locates them
    base_fields: Ints  # and as the base does
    pairs: Words  # the tokens of the value pairs
    keys: Ints
    lookups: Ints  # (3, AT_ONCE) see tokens.py
    terms: Floats  # (3, AT_ONCE) see two_classes.py
    evidence: Floats  # (rows, K)
    rows: Ints  # (rows, 2) the combiner's INPUT, and the OWNER
    weights: Floats  # (rows)
    used: Ints  # ROWS, PAIRS
    lessons: Ints  # (K) of the model and its parent
    rates: Floats  # (K) see tokens.py
    scores: Floats  # (K) the combiner's, before the softmax
    combined: Floats  # (K) and after it, for a lesson
    by_class: Floats  # (K)
    overlaps: Floats  # (K) the event's: see likeness.py
    cells: Ints  # (K) a token's, of a layer and its parent together
    moments: Floats  # (K, 3)
    first_rows: Ints  # (2, K) and
    overall: Floats  # (numbers, 2): see vectors.py
    by_input: Floats  # (2, inputs)
    query: Query


def new_scratch(classes: int, fields: int, words: int) -> Scratch:
    rows = SCALES * (fields + 4) + VECTOR_ROWS * SPACES
    return Scratch(
        fields=np.zeros((fields, COLUMNS), np.int64),
        base_fields=np.zeros((fields, COLUMNS), np.int64),
        pairs=np.zeros(REACH * fields, np.uint32),
        keys=np.zeros(words + REACH * fields, np.int64),
        lookups=np.zeros((3, AT_ONCE), np.int64),
        terms=np.zeros((3, AT_ONCE)),
        evidence=np.zeros((rows, classes)),
        rows=np.zeros((rows, 2), np.int64),
        weights=np.zeros(rows),
        used=np.zeros(2, np.int64),
        lessons=np.zeros(classes, np.int64),
        rates=np.zeros(classes),
        scores=np.zeros(classes),
        combined=np.zeros(classes),
        by_class=np.zeros(classes),
        overlaps=np.zeros(classes),
        cells=np.zeros(classes, np.int64),
        moments=np.zeros((classes, 3)),
        first_rows=np.zeros((2, classes), np.int64),
        overall=np.zeros((words // 2, 2)),
        by_input=np.zeros((2, 2 * MAX_INPUTS)),
        query=new_query(),
    )


shared_scratch = lru_cache(maxsize=16)(new_scratch)
