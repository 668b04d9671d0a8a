"""Sources are believed as far as they have earned.

That a source disagrees with the model says nothing: some people only ever correct. But a real
mistake of the model's is mostly a near miss, and a careless label is one that it had all but ruled
out. Each such *contradiction* raises a source's suspicion, by more the fewer the other sources have
had of late. Near misses and agreement lower it. So surprises that several sources share, or that
come from the only one, are news (a cumulative sum test; Page, 1954).
"""

import hashlib
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamnb.jit import Floats, Ints, inner, signed
from streamnb.models.evidence import rivals
from streamnb.models.protocol import SourceTrust

MOST_SOURCES = 1024
NO_SOURCE = 0  # in place of a key
DISTRUSTED_BELOW = 0.5
# Columns of `table`. RECENT and CONTRADICTIONS are the source's part of the same in `totals`, as
# they were at LAST_SEEN. DISTRUST is 1 - the trust of its last ten labels or so.
KEY, LABELS, SUSPICION, DISTRUST, LAST_SEEN, RECENT, CONTRADICTIONS = range(7)
USED, CLOCK, ALL_RECENT, ALL_CONTRADICTIONS = range(4)
SUM, COUNT = range(2)
_DECAY, _SLOW_DECAY = 1 - 1 / 100, 1 - 1 / 500  # of what is recent, and of `ruled_out`
_CARELESS, _CAREFUL = 0.4, 0.02  # shares of contradictions among a source's labels
_PARDON, _HALF_TRUSTED, _MOST_SUSPICION = 0.3, 5.0, 14.0  # the first for each label
_RULED_OUT, _YOUNG = 0.02, 50  # a probability, and lessons: see `_contradiction`
_KNOWN_AFTER = 3  # lessons of a class, with which a contradiction counts half
_LOPSIDED, _FEW = 10, 100  # times the lessons of a class, unless it has so many


class Sources(NamedTuple):
    table: Floats  # (sources, 7)
    totals: Floats  # (4)
    ruled_out: (
        Floats  # (2, K) the running SUM and COUNT of a class's p where it was not the verdict
    )


class Judgement(NamedTuple):
    """What one label does to its source. Nothing has been changed yet."""

    row: int
    contradiction: float
    suspicion: float
    trust: float


def no_sources() -> Sources:
    return Sources(np.zeros((0, 7)), np.zeros(4), np.zeros((2, 0)))


@lru_cache(maxsize=4 * MOST_SOURCES)
def key_of(source: str) -> int:
    """Of 48 bits, which a float holds."""
    digest = hashlib.blake2b(source.encode(errors="replace"), digest_size=6).digest()
    return int.from_bytes(digest, "little") + 1


def with_room(sources: Sources, more: int) -> Sources:
    needed = min(int(sources.totals[USED]) + more, MOST_SOURCES)
    if needed <= len(sources.table):
        return sources
    table = np.zeros((min(2 * needed, MOST_SOURCES), 7))
    table[: len(sources.table)] = sources.table
    return sources._replace(table=table)


def in_use(sources: Sources) -> Floats:
    return sources.table[: int(sources.totals[USED])]


def trust_by_name(sources: Sources, names: Iterable[str]) -> dict[str, SourceTrust]:
    """Of those that the table holds."""
    rows, found = {row[KEY]: row for row in in_use(sources).tolist()}, {}
    for name in sorted(names):
        if row := rows.get(key_of(name)):
            trust = 1 - row[DISTRUST]
            found[name] = SourceTrust(int(row[LABELS]), trust, trust < DISTRUSTED_BELOW)
    return found


def forget(sources: Sources, name: str) -> None:
    """Its row is the next to be given away."""
    table = in_use(sources)
    table[table[:, KEY] == key_of(name)] = 0.0


@inner
def _row_for(sources: Sources, key: int) -> int:
    """Its own, or a free one, or that of the source that is longest silent and least suspect."""
    table, used, dropped, least = sources.table, signed(sources.totals[USED]), 0, math.inf
    for row in range(used):
        if table[row, KEY] == key:
            return row
        worth = table[row, LAST_SEEN] + MOST_SOURCES * (table[row, SUSPICION] ** 2)
        if worth < least:
            dropped, least = row, worth
    return used if used < len(table) else dropped


@inner
def _verdict(p: Floats) -> int:
    best = 0
    for label in range(len(p)):
        if p[label] > p[best]:
            best = label
    return best


@inner
def _contradiction(sources: Sources, lessons: Ints, p: Floats, label: int) -> float:
    """(m - p) / (m + p), from -1 for a near miss to 1, and 0 for a label that agrees.

    m is the class's mean probability where it was not the verdict, and a little more: most in a
    young model, which hedges. So this is mostly below 0 for true corrections, and mostly above for
    labels that are drawn blindly. It counts less where the model hardly knows the class.
    """
    verdict = _verdict(p)
    if label < 0 or label == verdict:
        return 0.0
    others, taught = rivals(lessons), lessons[label]
    usual = (sources.ruled_out[SUM, label] + 0.5 / (others + 1)) / (
        sources.ruled_out[COUNT, label] + 1
    )
    usual += (_RULED_OUT + _YOUNG / (lessons.sum() + 4 * _YOUNG)) / others
    known = taught / (taught + _KNOWN_AFTER)
    known *= min(max(_LOPSIDED * taught / lessons[verdict], taught / _FEW), 1.0)
    return float(known * (usual - p[label]) / (usual + p[label]))


@inner
def _left(sources: Sources, row: int) -> float:
    """Of what was recent when the source was last seen."""
    return math.exp(math.log(_DECAY) * (sources.totals[CLOCK] - sources.table[row, LAST_SEEN]))


@inner
def judge(sources: Sources, key: int, lessons: Ints, p: Floats, label: int) -> Judgement:
    """suspicion += contradiction * log(0.4 / (the others' share of contradictions + 0.02)) - 0.3.

    The others count as careless until they have given labels, so the only source is never suspect.
    A label of -1 is one that the model cannot judge.
    """
    row, suspicion = _row_for(sources, key), 0.0
    others, theirs = sources.totals[ALL_RECENT], sources.totals[ALL_CONTRADICTIONS]
    if sources.table[row, KEY] == key:
        suspicion, left = sources.table[row, SUSPICION], _left(sources, row)
        others -= left * sources.table[row, RECENT]
        theirs -= left * sources.table[row, CONTRADICTIONS]
    share = (max(theirs, 0.0) + _CARELESS) / (max(others, 0.0) + 1)
    contradiction = _contradiction(sources, lessons, p, label)
    suspicion += contradiction * max(math.log(_CARELESS / (share + _CAREFUL)), 0.0) - _PARDON
    suspicion = min(max(suspicion, 0.0), _MOST_SUSPICION)
    trust = (1 + math.exp(-_HALF_TRUSTED)) / (1 + math.exp(suspicion - _HALF_TRUSTED))
    return Judgement(row, max(contradiction, 0.0), suspicion, trust if suspicion > 0 else 1.0)


@inner
def record(sources: Sources, key: int, judgement: Judgement, lessons: Ints, p: Floats) -> None:
    source, totals = sources.table[judgement.row], sources.totals
    if source[KEY] != key:
        for column in range(len(source)):
            source[column] = 0.0
    left = _left(sources, judgement.row) * _DECAY
    source[RECENT] = source[RECENT] * left + 1
    source[CONTRADICTIONS] = source[CONTRADICTIONS] * left + judgement.contradiction
    totals[ALL_RECENT] = totals[ALL_RECENT] * _DECAY + 1
    totals[ALL_CONTRADICTIONS] = totals[ALL_CONTRADICTIONS] * _DECAY + judgement.contradiction
    totals[USED], totals[CLOCK] = max(totals[USED], judgement.row + 1), totals[CLOCK] + 1
    source[KEY], source[LAST_SEEN], source[SUSPICION] = key, totals[CLOCK], judgement.suspicion
    source[LABELS] += 1
    source[DISTRUST] += (1 - judgement.trust - source[DISTRUST]) / 10
    verdict, ruled_out = _verdict(p), sources.ruled_out
    for label in range(len(lessons)):
        if label != verdict and lessons[label] > 0:
            ruled_out[SUM, label] = ruled_out[SUM, label] * _SLOW_DECAY + p[label]
            ruled_out[COUNT, label] = ruled_out[COUNT, label] * _SLOW_DECAY + 1
