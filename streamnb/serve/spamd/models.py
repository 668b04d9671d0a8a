"""Which models scan a user's mail, and which of them a user's label teaches."""

from typing import Any

from streamnb.config.listeners import PERSONAL_PREFIX
from streamnb.decoding import checked
from streamnb.errors import Rejected
from streamnb.events import MAX_NAME, Answer, DeadLetter, Event, Prediction, Receipt
from streamnb.features.identity import mail_id
from streamnb.runtime.correspondents import sent_events
from streamnb.serve.gateway import Gateway
from streamnb.serve.spamd.verdict import Verdict

YOUNG_LESSONS = 200  # with fewer, the site's model takes every user's word
_SENT_AT_ONCE = 50  # messages
_NO_ONE = ("nobody", "root")  # the administrator, and servers that scan once for all recipients
_CHANGED = ("forgotten", "corrected")


class UserModels:
    def __init__(self, gateway: Gateway, user: str | None) -> None:
        limit = MAX_NAME - len(PERSONAL_PREFIX)
        if user and (len(user) > limit or not user.isprintable()):
            raise Rejected("protocol", f"User must be up to {limit} printable characters")
        self.gateway, self._settings = gateway, gateway.settings.spamd
        self.source, self._site = user or "spamd", self._settings.model
        has_layer = self._settings.personal_models and user not in _NO_ONE
        self._personal = PERSONAL_PREFIX + user if user and has_layer else None

    async def scan(self, message: bytes, explain: bool = False) -> Verdict:
        if self._personal:
            verdict = Verdict.of(await self.predict(self._personal, message, explain))
            if verdict.status != "warming_up":  # as one may be that is no layer on the site's
                return verdict
        return Verdict.of(await self.predict(self._site, message, explain))

    async def teach(self, message: bytes, label: str) -> bool:
        """Returns whether a model changed."""
        lesson = {"id": mail_id(message), "label": label, "mail_base64": message}
        if not self._personal:
            events = [self.event(self._site, **lesson)]
        elif _costs_others_nothing(await self.predict(self._site, message), label):
            events = [self.event(model, **lesson) for model in (self._personal, self._site)]
        else:  # the user may have told the site otherwise before
            retraction = self.event(self._site, id=lesson["id"], retract=True)
            events = [retraction, self.event(self._personal, **lesson)]
        answers = await self.ask(events)
        return any(isinstance(a, dict) and a.get("known_label") != label for a in answers)

    async def forget(self, message: bytes) -> bool:
        """Returns whether there was a label."""
        id = mail_id(message)
        events = [self.event(self._personal or self._site, id=id, forget=True)]
        if self._personal:  # other users' labels stay
            events.append(self.event(self._site, id=id, retract=True))
        answers = await self.ask(events)
        return any(isinstance(a, Receipt) and a.outcome in _CHANGED for a in answers)

    async def note_sent(self, messages: list[bytes]) -> None:
        """Note whom the user has written to. The headers are enough."""
        model = self._personal or self._site
        for start in range(0, len(messages), _SENT_AT_ONCE):
            events = {
                event.id: event
                for message in messages[start : start + _SENT_AT_ONCE]
                for event in sent_events(message, model, self.source)
                if event.id != self.source.lower()
            }
            if events:
                await self.ask(list(events.values()))

    def event(self, model: str, **fields: Any) -> Event:
        return checked(model=model, source=self.source, **fields)

    async def predict(self, model: str, message: bytes, explain: bool = False) -> Prediction:
        scan = Event(model=model, source=self.source, mail_base64=message, explain=explain)
        [prediction] = await self.ask([scan])
        assert isinstance(prediction, dict)
        return prediction

    async def ask(self, events: list[Event]) -> list[Answer]:
        """The last event is the one that must succeed."""
        answers = await self.gateway.answers("spamd", events, self._settings.answer_seconds)
        if isinstance(last := answers[-1], DeadLetter):
            raise Rejected(last.kind, last.reason)
        return answers


def _costs_others_nothing(site: Prediction, label: str) -> bool:
    """Whether the site's model agrees with a label already, or has too little to lose."""
    is_young = site["status"] == "warming_up" or site["version"] < YOUNG_LESSONS
    return is_young or site.get("needs") == label or site.get("known_label", site["label"]) == label
