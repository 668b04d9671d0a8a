"""The texts of an event, by name: fit for tokens, cut to size, and with their quotes set apart."""

from collections.abc import Iterator, Mapping, Sequence

from streamnb.events import Event
from streamnb.features import blobs, mail, quotes
from streamnb.features.sender import Sender
from streamnb.features.spelling import normalise
from streamnb.readings import QUOTED, SIGNATURE

TEXT_CHARACTERS = 100_000  # read of one event's text, so that a lesson fits one log record

Texts = tuple[tuple[str, ...], list[str], Sender | None]  # names, texts, and who sent a message
_NO_TEXTS: Texts = (), [], None


def texts_of(events: Sequence[Event], sets_apart: Sequence[bool]) -> Iterator[Texts]:
    """For each event."""
    messages = mail.read_messages(
        (event.mail_base64 or (event.mail or "").encode(), event.mail is not None, apart)
        for event, apart in zip(events, sets_apart, strict=True)
        if event.mail_base64 is not None or event.mail is not None
    )
    for event, apart in zip(events, sets_apart, strict=True):
        text = event.text
        if event.mail_base64 is not None or event.mail is not None:
            yield _of_message(next(messages))
        elif not isinstance(text, str):
            yield _of_fields(text, apart) if text else _NO_TEXTS
        elif len(text) < blobs.SHORTEST and "\n" not in text:
            yield ("text",), [normalise(text)], None
        else:
            yield _of_fields({"text": text}, apart)


def _of_message(message: mail.Message) -> Texts:
    names, texts = mail.FIELDS[: len(message.texts)], message.texts
    if message.quoted:
        names, texts = (*names, "body" + QUOTED), [*texts, message.quoted]
    if message.signature:
        names, texts = (*names, "body" + SIGNATURE), [*texts, message.signature]
    most = 2 * mail.FIELD_CHARACTERS  # which only normalising can take a field past
    return (
        names,
        [text if text.isascii() else normalise(text)[:most] for text in texts],
        message.sender,
    )


def _of_fields(fields: Mapping[str, str | None], sets_apart: bool) -> Texts:
    texts: dict[str, str] = {}
    is_forward = quotes.is_forward(fields.get("subject") or "")
    to_split = quotes.MOST_TEXTS if sets_apart else 0
    for name in sorted(fields):
        if (text := fields[name]) is None:
            continue
        texts[name] = text = blobs.without_blobs(text, TEXT_CHARACTERS)
        is_free = name + QUOTED not in fields and name + SIGNATURE not in fields
        if to_split and is_free and "\n" in text:
            to_split -= 1
            texts[name], quoted, signature = quotes.split(text[:TEXT_CHARACTERS], is_forward)
            apart = ((QUOTED, quoted), (SIGNATURE, signature))
            texts |= {name + suffix: piece for suffix, piece in apart if piece}
    return tuple(texts), _shared_out(list(texts.values())), None


def _shared_out(texts: list[str]) -> list[str]:
    """Normalise texts, and cut the longest so that together they keep TEXT_CHARACTERS."""
    left = TEXT_CHARACTERS
    for done, at in enumerate(sorted(range(len(texts)), key=lambda at: len(texts[at]))):
        share = left // (len(texts) - done)
        texts[at] = normalise(texts[at][:share])[:share]
        left -= len(texts[at])
    return texts
