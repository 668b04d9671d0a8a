"""Features hold words only as hashes. Which words to keep of a verdict, and how to spell an
event's features again from what was kept."""

from collections.abc import Collection, Mapping, Sequence
from heapq import nlargest

import numpy as np

from streamnb.events import Event, Explanation
from streamnb.features import mail
from streamnb.features.extract import Style, terms
from streamnb.models.protocol import Terms
from streamnb.packing import CATEGORY, NUMBER, TAGS, TEXT, Field, fields_of, header_of, values_of
from streamnb.runtime.past import About, Word

_KEPT, _SHARED = 30, 6


def has_words(features: bytes) -> bool:
    return any(field.kind in (CATEGORY, TEXT, TAGS) for field in fields_of(header_of(features)))


def contest(label: str | None, probabilities: Mapping[str, float]) -> tuple[str, str] | None:
    """A verdict's class and its nearest rival, if both are among these."""
    rivals = [name for name in probabilities if name != label]
    if label is None or label not in probabilities or not rivals:
        return None
    return label, max(rivals, key=probabilities.__getitem__)


def deciding_words(
    explanation: Explanation, features: bytes, spelled: Sequence[Terms]
) -> list[Word]:
    """The terms that weigh most, for the verdict or against it."""
    names = [field.name for field in fields_of(header_of(features))]
    by_field = dict(zip(names, spelled, strict=False))
    weighed = [(part["field"], term) for part in explanation["fields"] for term in part["terms"]]
    words = []
    for field, term in nlargest(_KEPT, weighed, key=lambda pair: abs(pair[1]["score"])):
        spelling = term["term"]
        tokens = {token for token, text in by_field.get(field, ()) if text == spelling}
        words.append(Word(field, spelling, round(term["score"], 3), sorted(tokens)))
    return words


def spell_again(features: bytes, words: Sequence[Word], about: About, style: Style) -> list[Terms]:
    """As `features.extract.terms` would, as far as the words and the subject reach."""
    spellings = _spellings(about, style) if any(about) else {}
    spellings |= {token: word.term for word in words for token in word.tokens}
    spelled: list[Terms] = []
    for field, value in zip(fields_of(header_of(features)), values_of(features), strict=True):
        if field.kind == NUMBER:
            spelled.append([(0, f"{value:.15g}")])
        elif field.kind == CATEGORY:
            spelled.append(_known([value], spellings))
        else:
            spelled.append(_known(value.tolist() if field.kind in (TEXT, TAGS) else [], spellings))
    return spelled


def speaking_for(
    explanation: Explanation, spelled: Sequence[Terms], overturned: bool
) -> dict[str, set[int]]:
    """The terms that speak for the verdict, strongest first, with their tokens.

    A correction has turned those that decided it to the other side, so then both sides count.
    """
    shown = [term for field in explanation["fields"] for term in field["terms"]]
    speaking = (term for term in shown if overturned or term["score"] > 0)
    strongest = sorted(speaking, key=lambda term: -abs(term["score"]))
    words: dict[str, set[int]] = {term["term"]: set() for term in strongest}
    for token, spelling in (term for field in spelled for term in field):
        if token and spelling in words:  # a number has no token
            words[spelling].add(token)
    return words


def shared_with(words: dict[str, set[int]], features: bytes) -> list[str]:
    """Those of `speaking_for` that a lesson has too."""
    held = set(np.frombuffer(features[len(header_of(features)) :], np.uint32).tolist())
    shared = [word for word, tokens in words.items() if 2 * len(tokens & held) > len(tokens)]
    return shared[:_SHARED]


def what_was_not_read(features: bytes, known: Collection[Field]) -> str | None:
    """A sentence, if a model with these fields has little or nothing to go by."""
    fields = fields_of(header_of(features))
    if not known:
        return None
    if not any(field in known for field in fields):
        names = ", ".join(dict.fromkeys(field.name.partition(" (")[0] for field in known))
        return f"No word or value was read: this model learned other fields ({names[:200]})."
    if any(field.kind != TEXT and field in known for field in fields):
        return None
    tokens = {field.name: value for field, value in zip(fields, values_of(features), strict=True)}
    is_mail = set(mail.HEADER_FIELDS) <= tokens.keys()
    prose = [
        field.name
        for field in fields
        if field in known and (field.name in mail.PROSE_FIELDS or not is_mail)
    ]
    if any(len(tokens[name]) > 1 for name in prose):  # one token stands for a text's length
        return None
    return "No word was read: it has no subject and no body." if is_mail else "No word was read."


def _spellings(about: About, style: Style) -> dict[int, str]:
    """A token depends on its field, so each text is read as every field that it may have been."""
    mail = f"From: {about.sender}\nTo: {about.recipients}\nSubject: {about.subject}\n\n"
    texts = {"text": about.subject, "subject": about.subject, "sender": about.sender}
    events = Event(mail=mail), Event(text=dict(texts))
    return dict(pair for event in events for field in terms(event, style) for pair in field)


def _known(tokens: Sequence[int], spellings: Mapping[int, str]) -> Terms:
    return [(token, spellings[token]) for token in tokens if token in spellings]
