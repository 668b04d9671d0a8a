"""The meaning of an event's text, as one more of its features, and which encoder gives it."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from streamnb.errors import StreamnbError
from streamnb.events import Event
from streamnb.features import mail
from streamnb.features.encoder import CHARACTERS, Encoder, find, load
from streamnb.log.spec import ModelSpec, meaning_field

RETRY_SECONDS = 300  # a worker waits while it looks, and a download may take long to fail


def with_meaning(event: Event, encoders: Sequence[Encoder]) -> Event:
    """The event, with a vector from each encoder among its features if it has any prose."""
    prose = _prose(event) if encoders else ""
    if not prose:
        return event
    features = dict(event.features or {})
    for encoder in encoders:
        features[meaning_field(encoder.digest).name] = load(encoder).encode(prose)
    return replace(event, features=features)


def has_prose(event: Event) -> bool:
    return bool(event.text or event.mail or event.mail_base64)


def _prose(event: Event) -> str:
    """Of several texts the shortest come first, so that a long body does not push out a subject."""
    if not has_prose(event):
        return ""
    if isinstance(event.text, str):
        texts = [event.text]
    elif event.text:
        texts = sorted(filter(None, event.text.values()), key=lambda text: (len(text), text))
    else:
        raw = event.mail_base64 or (event.mail or "").encode()
        fields = mail.read_mail(raw, is_text=event.mail is not None)
        texts = [fields[mail.FIELDS.index(name)] for name in mail.PROSE_FIELDS]
    return "\n".join(text.lstrip()[:CHARACTERS] for text in texts).strip()


class Encoders:
    """Finds the encoders of models. Thousands may name one, whose files are then read once."""

    def __init__(self) -> None:
        self._by_name: dict[str, Encoder] = {}
        self._by_digest: dict[str | None, Encoder] = {}
        self._failures: dict[str, tuple[float, str]] = {}  # by name: when to look again, and why

    def named(self, name: str, again: bool = False) -> Encoder:
        """`again` looks at its files as they are now. Raises StreamnbError, as the others do."""
        if not again:
            if name in self._by_name:
                return self._by_name[name]
            retry_at, reason = self._failures.get(name, (0.0, ""))
            if time.monotonic() < retry_at:
                raise StreamnbError(reason)
        try:
            encoder = find(name)
        except StreamnbError as error:
            self._failures[name] = time.monotonic() + RETRY_SECONDS, str(error)
            raise
        self._by_name[name] = self._by_name[encoder.name] = encoder
        self._by_digest[encoder.digest] = encoder
        return encoder

    def pinned(self, spec: ModelSpec, again: bool = False) -> ModelSpec:
        """A new model's spec, tied to the files that its encoder's name stands for."""
        if spec.encoder is None:
            return spec
        encoder = self.named(spec.encoder, again)
        return spec.model_copy(update={"encoder": encoder.name, "encoder_digest": encoder.digest})

    def of(self, spec: ModelSpec, setting: str | None) -> Encoder:
        """The encoder that a spec is tied to. The setting may say where its files are now."""
        for name in filter(None, (setting, spec.encoder)):
            if spec.encoder_digest not in self._by_digest:
                self.named(name)
        if spec.encoder_digest not in self._by_digest:
            raise StreamnbError(
                f"the files of the encoder {spec.encoder!r} are not those that the model has "
                "learned with, and the vectors of two encoders cannot be mixed. Put the old files "
                "back, or give a folder that holds them as the encoder. To go over to the new "
                f"files: `streamnb challenge --set encoder={spec.encoder}`, and `streamnb promote`."
            )
        return self._by_digest[spec.encoder_digest]
