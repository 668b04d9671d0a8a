"""Rules that decide a verdict on a message by who sent it. They come after the model.

The first that applies counts, and the prediction names it in `rule`:

1. A person's label on this very message beats every rule.
2. `senders.junk` junks.
3. A forged message gains nothing from the address that it shows, and is never surely good.
4. `senders.keep`, a reply to the user's own message, and mail from a correspondent are not junked.
5. What the model knows of the sender from its lessons: see `models/senders.py`.
"""

from collections.abc import Container, Iterable, Sequence

from streamnb.config.listeners import FOLDERS_PREFIX
from streamnb.config.settings import Settings
from streamnb.core.fold import Fold
from streamnb.events import Answer, Event, Prediction
from streamnb.features.marks import read_header
from streamnb.features.sender import sender_of
from streamnb.readings import FORGED, KNOWN_SENDER, LOOK_ALIKE, SPAM
from streamnb.runtime.content import raw_mail
from streamnb.runtime.correspondents import LABEL, answered_ids, book_of, is_noted

HAM = "ham"
REASONS = {
    "senders.junk": "the address is in senders.junk",
    "senders.keep": "the address is in senders.keep",
    "reply": "it answers a message of yours",
    "correspondent": "you have written to this address",
    "known_sender": "this sender has sent only good mail",
    "forged": "the sender's address is forged",
    "look_alike": "it bears the name of a known sender, and does not come from there",
}
KEEPING = ("senders.keep", "reply", "correspondent")
_OF_MODEL = {FORGED: "forged", LOOK_ALIKE: "look_alike", KNOWN_SENDER: "known_sender"}


def any_rule_may_apply(
    settings: Settings, fold: Fold, models: Iterable[str], lacking: Sequence[int]
) -> bool:
    if settings.senders.keep or settings.senders.junk or min(lacking, default=0) <= FORGED:
        return True
    return any(book_of(model) in fold.models for model in models)


def apply_sender_rules(
    settings: Settings,
    fold: Fold,
    events: Sequence[Event],
    lacking: Sequence[int],
    answers: Sequence[Answer],
) -> None:
    """Change the predictions among `answers`. `lacking` is that of the model's run."""
    has_lists = bool(settings.senders.keep or settings.senders.junk)
    # The fold has the whole batch by now, and a verdict must not depend on what came after it.
    to_come = {
        (event.model, event.id)
        for event, answer in zip(events, answers, strict=True)
        if event.label == LABEL and isinstance(answer, dict) and "known_label" not in answer
    }
    for event, finding, answer in zip(events, lacking, answers, strict=True):
        to_come.discard((event.model, event.id))
        if not isinstance(answer, dict) or "known_label" in answer:
            continue
        rule = _OF_MODEL.get(finding)
        if has_lists or book_of(event.model) in fold.models:
            rule = _rule_for(settings, fold, event, rule, to_come)
        if rule:
            answer["rule"] = rule
            _follow(rule, answer, finding == LOOK_ALIKE)


def _rule_for(
    settings: Settings, fold: Fold, event: Event, of_model: str | None, to_come: Container[object]
) -> str | None:
    if (raw := raw_mail(event)) is None or event.model.startswith(FOLDERS_PREFIX):
        return of_model
    head = read_header(raw)
    sender = sender_of(head)
    listed = settings.senders.list_of(sender.address)
    if listed == "junk":
        return "senders.junk"
    if sender.is_forged or of_model == "forged":
        return of_model
    if listed == "keep":
        return "senders.keep"
    book = book_of(event.model)
    for rule, ids in (("reply", answered_ids(head)), ("correspondent", [sender.address])):
        if is_noted(fold, book, [id for id in ids if (book, id) not in to_come]):
            return rule
    return of_model


def _follow(rule: str, prediction: Prediction, is_alike: bool) -> None:
    """The probabilities stay the model's, and gain the label where the model lacks that class."""
    probabilities, label = prediction["probabilities"], prediction["label"]
    if rule == "senders.junk":
        _decide(prediction, SPAM)
    elif rule in KEEPING and label in (SPAM, HAM, None):
        others = probabilities.keys() - {SPAM}
        if HAM in others or not others:
            _decide(prediction, HAM)
        else:  # no rule tells which of the other classes it is
            prediction["label"] = max(sorted(others), key=probabilities.__getitem__)
            prediction["status"] = "unsure"
        if is_alike and rule == "reply":  # whoever has seen a thread can continue it
            prediction["status"] = "unsure"


def _decide(prediction: Prediction, label: str) -> None:
    prediction["label"], prediction["status"] = label, "ok"
    prediction["probabilities"].setdefault(label, 0.0)
    prediction.pop("needs", None)
