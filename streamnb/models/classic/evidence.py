"""The log likelihoods of an event's fields."""

import math

import numpy as np

from streamnb.jit import Floats, Ints, Words, inner, kernel, signed
from streamnb.models.classic.statistics import (
    BERNOULLI,
    COMPLEMENT,
    LEAST_ALPHA,
    MULTINOMIAL,
    Scratch,
    Statistics,
)
from streamnb.models.counts import find, gather
from streamnb.models.evidence import ABSENT_WORDS, PRIOR, relative_to_best
from streamnb.models.explanation import FOR_FIRST, FOR_SECOND, ODDS
from streamnb.models.fields import (
    KIND,
    SLOT,
    START,
    STOP,
    UNKNOWN,
    WIDTH,
    has_text,
    kind_in,
    number_of,
)
from streamnb.models.keys import key_of
from streamnb.models.moments import MEAN, SQUARES, WEIGHT, log_density, pooled
from streamnb.models.numbers import read_moments
from streamnb.packing import TEXT

VARIANCE_FLOOR = 1e-9  # as a share of the field's variance over all classes


@inner
def _token_evidence(
    s: Statistics, field: Ints, tokens: Words, row: Floats, scratch: Scratch
) -> None:
    """Add each known token's log likelihood, for count c, field total t, vocabulary V, lessons n.

    multinomial   log((c + a) / (t + aV)), and so for categories and tags
    complement    -log((c' + a) / (t' + aV)), where c' and t' are of all other classes
    Bernoulli     log((c + a) / (n - c + a)), as `_absent_words` has counted the token as absent
    """
    counts, alpha, totals = scratch.counts, s.alpha, scratch.totals
    variant = s.variant if field[KIND] == TEXT else MULTINOMIAL
    known, unseen = 0, math.log(alpha)
    for token in tokens:
        total = gather(s.counts, key_of(signed(token), field[KIND], s.spaces), counts)
        if total == 0:
            continue
        known += 1
        for label in range(len(row)):
            if variant == COMPLEMENT:
                row[label] -= math.log(total - counts[label] + alpha)
                continue
            row[label] += math.log(counts[label] + alpha) if counts[label] > 0 else unseen
            if variant == BERNOULLI:
                row[label] -= math.log(max(s.lessons[label] - counts[label], 0) + alpha)
    smoothing = alpha * max(s.vocabulary[field[SLOT]], 1)
    everyone = gather(s.totals, field[SLOT], totals)
    for label in range(len(row)):
        if variant == MULTINOMIAL:
            row[label] -= known * math.log(totals[label] + smoothing)
        elif variant == COMPLEMENT:
            row[label] += known * math.log(everyone - totals[label] + smoothing)


@inner
def _number_evidence(by_class: Floats, value: float, row: Floats) -> None:
    """Add the normal log density. A class that has no value yet is given those of all classes."""
    mean, variance = pooled(by_class)
    for label in range(len(row)):
        own = by_class[label]
        if own[WEIGHT] > 0:
            floored = max(own[SQUARES] / own[WEIGHT], VARIANCE_FLOOR * variance)
            row[label] += log_density(value, own[MEAN], floored)
        else:
            row[label] += log_density(value, mean, variance)


@inner
def _absent_words(s: Statistics, row: Floats) -> None:
    """Bernoulli: the sum of log((n - c + a) / (n + 2a)) over the whole vocabulary."""
    words = 0
    for field in s.directory:
        if kind_in(field) == TEXT:
            words += s.vocabulary[field[SLOT]]
    for label in range(len(row)):
        never_seen = math.log1p(-s.alpha / (s.lessons[label] + 2 * s.alpha))
        row[label] = s.absent[label] + words * never_seen


@inner
def fill_evidence(s: Statistics, features: Words, fields: Ints, scratch: Scratch) -> int:
    """Fill the scratch with the event's evidence, and return the number of rows."""
    is_text, row, rows = has_text(fields), scratch.evidence[0], signed(1)
    scratch.owners[0], row[:] = PRIOR, 0.0
    for label in range(len(row)):
        if s.priors[label] >= 0:
            row[label] = math.log(max(s.priors[label], LEAST_ALPHA))
        elif not (is_text and s.variant == COMPLEMENT):  # as in Rennie et al., 2003
            row[label] = math.log(max(s.lessons[label], 1))
    if is_text and s.variant == BERNOULLI:
        scratch.owners[rows] = ABSENT_WORDS
        _absent_words(s, scratch.evidence[rows])
        rows += 1
    for position in range(len(fields)):
        field, row = fields[position], scratch.evidence[rows]
        if field[SLOT] == UNKNOWN:
            continue
        scratch.owners[rows], row[:] = position, 0.0
        if field[WIDTH] == 0:
            _token_evidence(s, field, features[field[START] : field[STOP]], row, scratch)
        else:
            entry = find(s.numbers.places, field[SLOT])
            for at in range(field[WIDTH]):
                read_moments(s.numbers, entry, at, scratch.moments)
                _number_evidence(scratch.moments, number_of(features, field, at), row)
        relative_to_best(row, s.lessons, -np.inf)  # or one huge row would swallow the others
        rows += 1
    scratch.owners[len(scratch.owners) - 1] = rows
    return rows


@kernel
def trace(
    s: Statistics, scratch: Scratch, owner: int, tokens: Words, pair: tuple[int, int], out: Floats
) -> None:
    """See `Weighed.trace`. A count c gives its class log(1 + c / a). Overwrites the evidence."""
    row, (first, second) = scratch.evidence[0], pair
    for at in range(len(tokens)):
        row[:] = 0.0
        _token_evidence(s, scratch.fields[owner], tokens[at : at + 1], row, scratch)
        ours, theirs = max(scratch.counts[first], 1), max(scratch.counts[second], 1)
        out[at, ODDS] = row[first] - row[second]
        out[at, FOR_FIRST] = math.log1p(ours / s.alpha) / ours
        out[at, FOR_SECOND] = -math.log1p(theirs / s.alpha) / theirs
