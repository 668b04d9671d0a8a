"""The account's model, as the sorter sees it through a worker."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from streamnb.config.imap import AccountSettings
from streamnb.config.model import ModelSettings
from streamnb.decoding import checked
from streamnb.errors import Rejected, StreamnbError
from streamnb.events import Answer, DeadLetter, Event, Prediction
from streamnb.runtime.correspondents import sent_events
from streamnb.transport.imap.notes import HAM, SPAM, Message

_MOST_DOUBT = 0.01  # with 0.2, someone who leaves spam in INBOX gets half again as much of it
_ENOUGH_GOOD, _SPAM_FOR_ONE_GOOD = 30, 4
_SCORED_AT_ONCE = 1000
_SUSPECT_RULES = ("forged", "look_alike", "senders.junk")


class Worker(NamedTuple):
    process: Callable[[Sequence[Event]], list[Answer]]
    operate: Callable[..., Any]  # one of `runtime.operations`


class AccountModel:
    def __init__(
        self,
        worker: Worker,
        account: AccountSettings,
        settings: ModelSettings,
        warn: Callable[[str], None],
    ) -> None:
        self._worker, self._account, self._settings, self._warn = worker, account, settings, warn
        self._lessons: Counter[str] | None = None  # by class, with those of a layer's parent

    def lacking(self, more_good: int = 0) -> list[str]:
        """Which of ham and spam it knows too little of, with `more_good` counted as ham too.

        Folders do not count as good mail: each holds one kind, and all others would look like spam.
        """
        if self._lessons is None:
            self._lessons = self._count(self._account.model) + self._count(self._settings.parent)
        good, spam = self._lessons[HAM] + more_good, self._lessons[SPAM]
        least = max(self._settings.warm_up, 1)
        lacks_good = good < max(least, min(_ENOUGH_GOOD, spam // _SPAM_FOR_ONE_GOOD))
        return [HAM] * lacks_good + [SPAM] * (spam < least)

    def score(self, read: Sequence[tuple[Message, bytes]]) -> list[Prediction | None]:
        """Notes on each message whether the model takes it for good mail, if it can tell yet."""
        if not read:
            return []
        self._worker.operate("finish", with_jobs=False)  # lessons that came sorted are mixed first
        can_tell = HAM not in self.lacking()
        answers = self.ask([self.event(message, mail_base64=raw) for message, raw in read])
        predictions = [answer if isinstance(answer, dict) else None for answer in answers]
        for (message, _), prediction in zip(read, predictions, strict=True):
            if prediction is None or prediction.get("rule") in _SUSPECT_RULES:
                message.agreed = False
            elif "known_label" in prediction:
                message.agreed = prediction["known_label"] == HAM
            elif can_tell:
                message.agreed = _is_good(prediction["probabilities"])
        return predictions

    def score_again(self, messages: Sequence[Message]) -> None:
        """Without a download. Since they came, the user may have junked others like them."""
        for start in range(0, len(messages), _SCORED_AT_ONCE):
            by_id = {message.id: message for message in messages[start : start + _SCORED_AT_ONCE]}
            found = self._worker.operate("rescore", model=self._account.model, ids=list(by_id))
            for id, probabilities in found.items():
                by_id[id].agreed = _is_good(probabilities)

    def note_sent(self, headers: Iterable[bytes]) -> None:
        model, source = self._account.model, self._account.source
        self.ask([event for header in headers for event in sent_events(header, model, source)])

    def change_class(self, old: str, new: str | None) -> None:
        """Without `new`, the class is retired."""
        if self._count(self._account.model)[old]:
            if new is None:
                self._command("retire", label=old)
            else:
                self._command("rename", old=old, new=new)

    def rebuild(self) -> None:
        if self._count(self._account.model):
            self._command("rebuild")

    def event(self, message: Message, **keys: Any) -> Event:
        account = self._account
        return checked(id=message.id, model=account.model, source=account.source, **keys)

    def ask(self, events: list[Event]) -> list[Answer]:
        answers = self._worker.process(events) if events else []
        for event, answer in zip(events, answers, strict=True):
            if isinstance(answer, DeadLetter):
                self._warn(f"{event.id} was rejected: {answer.reason}")
            elif event.teaches:
                self._lessons = None
        return answers

    def _command(self, name: str, **arguments: str) -> None:
        """One that the worker refuses must not stop the account for ever."""
        self._lessons = None
        try:
            self._worker.operate(name, model=self._account.model, **arguments)
        except (Rejected, StreamnbError) as error:
            command = shlex.join([name, *arguments.values(), "--model", self._account.model])
            self._warn(f"give the command `streamnb {command}`, which has failed here: {error}")

    def _count(self, model: str | None) -> Counter[str]:
        if model not in self._worker.operate("models"):
            return Counter()
        return Counter(self._worker.operate("inspect", model=model)["models"][model]["classes"])


def _is_good(probabilities: dict[str, float]) -> bool:
    """The status is not asked: a model that knows little spam is still warming up."""
    likeliest = max(probabilities, key=probabilities.__getitem__, default=None)
    return likeliest == HAM and probabilities.get(SPAM, 0) <= _MOST_DOUBT
