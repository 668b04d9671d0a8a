"""Why one class and not another: the log odds, split by field and by term."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streamnb.events import Explanation, FieldEvidence, NearLesson, Term
from streamnb.jit import Floats, Ints, Words
from streamnb.models.evidence import (
    ABSENT_WORDS,
    ALIKE,
    CORRECTED,
    NEAREST,
    NO_PLACE,
    PRIOR,
    TEMPERED,
    VALUE_PAIRS,
)
from streamnb.models.keys import paired
from streamnb.models.protocol import Terms
from streamnb.packing import NUMBER, TEXT, VECTOR, fields_of, header_of, values_of

TERMS = 8  # shown for each field
NEAR_LESSONS = 5
ODDS, FOR_FIRST, FOR_SECOND = range(3)
_UNNAMED = {
    PRIOR: "(prior)",
    ABSENT_WORDS: "(absent words)",
    CORRECTED: "(corrected copy)",
    ALIKE: "(like own lessons)",
    NEAREST: "(nearest lessons)",
    TEMPERED: "(limit of certainty)",
}


class Neighbour(NamedTuple):
    """One of the lessons that lie nearest to an event."""

    column: int  # of its class
    distance: float
    place: int
    when: int  # as in its contribution
    is_inherited: bool  # from the layer's parent
    score: float  # its part of its class's evidence


class Weighed(NamedTuple):
    """An event's evidence. A row's owner is a field's position, or PRIOR, or the like."""

    classes: list[str]
    lessons: Ints
    owners: list[int]
    evidence: Floats  # (rows, K), each times its weight
    pairs: Words
    # For an owner's tokens and two classes, a row for each token: its log ODDS, and what a count
    # of 1 in either class adds to them on average: FOR_FIRST, FOR_SECOND.
    trace: Callable[[int, Words, tuple[int, int]], Floats]
    neighbours: Sequence[Neighbour] = ()
    # In words, what is unusual for two classes about the number at a position, if anything is.
    remark: Callable[[int, tuple[int, int]], str | None] | None = None

    def pair(self, classes: tuple[str, str] | None) -> tuple[int, int] | None:
        """The columns of these classes, if both are in force. By default, of the two likeliest."""
        if classes is None:
            totals = np.where(self.lessons > 0, self.evidence.sum(axis=0), -np.inf)
            best, second = np.argsort(-totals, kind="stable")[:2].tolist()
            return best, second
        if not set(classes) <= set(self.classes):
            return None
        first, second = map(self.classes.index, classes)
        return (first, second) if self.lessons[first] and self.lessons[second] else None

    def leads(self, first: int, second: int) -> dict[int, float]:
        """By owner: the log odds of one class against another."""
        leads: dict[int, float] = defaultdict(float)
        moved = (self.evidence[:, first] - self.evidence[:, second]).tolist()
        for owner, score in zip(self.owners, moved, strict=True):
            leads[owner] += score
        return leads


def explain(
    weighed: Weighed, pair: tuple[int, int], features: bytes, terms: Sequence[Terms]
) -> Explanation:
    """`terms` are each field's tokens with their spelling, as far as that is known."""
    best, second = pair
    scores = weighed.leads(best, second)

    def by_term(owner: int, own: Iterable[tuple[int, str]]) -> dict[str, float]:
        """Tokens with one spelling, such as a word and its stem, are one term."""
        tokens, spellings = zip(*own, strict=True)
        odds = weighed.trace(owner, np.array(tokens, np.uint32), (best, second))[:, ODDS]
        found: dict[str, float] = defaultdict(float)
        for spelling, score in zip(spellings, odds.tolist(), strict=True):
            found[spelling] += score
        return found

    parts = [_part(name, scores[owner], {}) for owner, name in _UNNAMED.items() if owner in scores]
    values = []
    fields = zip(fields_of(header_of(features)), values_of(features), strict=True)
    for at, ((kind, name), value) in enumerate(fields):
        if at not in scores:
            continue
        own = terms[at] if at < len(terms) else ()
        if kind < TEXT:
            spelling = own[0][1] if own else f"{value:.15g}" if kind == NUMBER else "?"
            values.append(f"{name} = {spelling}")
            is_spelled = own or kind == NUMBER
            parts.append(_part(name, scores[at], {spelling: scores[at]} if is_spelled else {}))
            if kind == NUMBER and weighed.remark and (note := weighed.remark(at, pair)):
                parts[-1]["note"] = note
        elif len(value):
            parts.append(
                _part(name, scores[at], by_term(at, own) if own and kind != VECTOR else {})
            )
    if VALUE_PAIRS in scores:
        spellings = (" & ".join(values[at] for at in pair) for pair in paired(len(values)))
        pairs = by_term(VALUE_PAIRS, zip(weighed.pairs.tolist(), spellings, strict=True))
        parts.append(_part("(value pairs)", scores[VALUE_PAIRS], pairs))
    explanation: Explanation = {
        "label": weighed.classes[best],
        "against": weighed.classes[second],
        "score": sum((weighed.evidence[:, best] - weighed.evidence[:, second]).tolist()),
        "fields": sorted(parts, key=lambda part: -abs(part["score"])),
    }
    if nearest := weighed.neighbours[:NEAR_LESSONS]:
        explanation["nearest"] = [_near_lesson(weighed.classes, each) for each in nearest]
    return explanation


def _near_lesson(classes: list[str], neighbour: Neighbour) -> NearLesson:
    lesson: NearLesson = {"label": classes[neighbour.column], "distance": neighbour.distance}
    if neighbour.is_inherited:
        lesson["inherited"] = True
    elif neighbour.place != NO_PLACE:
        lesson["place"] = neighbour.place
    return lesson


def _part(field: str, score: float, by_term: dict[str, float]) -> FieldEvidence:
    strongest = heapq.nlargest(TERMS, by_term.items(), key=lambda item: abs(item[1]))
    terms: list[Term] = [
        {"term": t[:100], "score": own} for t, own in strongest if abs(own) > 1e-12
    ]
    rest = score - sum(term["score"] for term in terms)
    return {"field": field, "score": score, "terms": terms, "rest": rest}
