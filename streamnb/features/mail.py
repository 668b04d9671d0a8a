"""From a raw message to the texts of its fields. Every step is linear and bounded."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from msgspec import Struct

from streamnb.features import marks, mime, quotes
from streamnb.features.blobs import without_blobs
from streamnb.features.charsets import decode, header_text, is_encoded
from streamnb.features.headers import RECEIVED, SENDER, SUBJECT
from streamnb.features.markup import PADDING, read_html
from streamnb.features.sender import Sender, sender_of
from streamnb.features.spelling import visible

FIELD_CHARACTERS = 4000
_TEXT_PARTS = 100
_TEXT_BYTES = 4 * 2**20  # this and the next two limits are shared among a message's text parts
_GUESSED_BYTES = 32 * 1024
_LOOKS = 4000
_URLS_OF_A_PART = 500
_VALUE_CHARACTERS = 32_000  # of a header, before it is decoded
_LEAST_SHARE = 80  # characters
_GROUP_MESSAGES, _GROUP_BYTES = 64, 512 * 1024  # that are read together

HEADER_FIELDS = ("sender", "recipients", "received", "headers")
PROSE_FIELDS = ("subject", "body")
HIDDEN = "hidden"
FIELDS = ("subject", *HEADER_FIELDS, "body", "urls", "markup", HIDDEN)
_HEADERS, _BODY = FIELDS.index("headers"), FIELDS.index("body")

_CHECK = re.compile(r"^(?:authentication-results|received-spf):.*\n?", re.IGNORECASE | re.MULTILINE)
_META_CHARSET = re.compile(rb"<(?i:meta\s[^<>]{0,200}?%b)" % mime.CHARSET.pattern.encode())
_META_BYTES = 4096
_BLANK = r"\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"  # \s, but faster
_URL = re.compile(rf"://([^{_BLANK}\"'<>]{{1,200}})")
_NO_LETTER = r"\W_\u115f\u1160\u3164\uffa0"  # the last are Hangul's blanks
_STRETCH = f"[^{_NO_LETTER}].{{0,{PADDING}}}"
_WORDS = re.compile(f"{_STRETCH}(?:[{_NO_LETTER}]{{0,{PADDING}}}+{_STRETCH}){{0,20}}+", re.DOTALL)

# Its bytes; whether it was a string, and is UTF-8 now; and whether quotes are to be set apart.
Mail = tuple[bytes, bool, bool]


class Message(Struct):
    texts: list[str]  # of each of FIELDS, but of the last only if there is any
    quoted: str  # these two are set apart from the body, if that was asked for
    signature: str
    sender: Sender


def read_mail(raw: bytes, is_text: bool = False) -> list[str]:
    """The texts of a message as a person sees them, with quotes and signature in the body."""
    [message] = read_messages([(raw, is_text, False)])
    return message.texts


def read_messages(mails: Iterable[Mail]) -> Iterator[Message]:
    """Several take each step together, which is a quarter faster: its code stays in the cache."""
    return chain.from_iterable(map(_read_together, _groups(mails)))


def _read_together(group: list[Mail]) -> list[Message]:
    drafts = [_Draft(*mail) for mail in group]
    for step in _STEPS:
        for draft in drafts:
            step(draft)
    return [draft.message() for draft in drafts]


def _groups(mails: Iterable[Mail]) -> Iterator[list[Mail]]:
    group, size = [], 0
    for mail in mails:
        group.append(mail)
        if (size := size + len(mail[0])) > _GROUP_BYTES or len(group) == _GROUP_MESSAGES:
            yield group
            group, size = [], 0
    if group:
        yield group


class _Draft:
    """A message that is being read. Its methods are the steps, in their order."""

    def __init__(self, raw: bytes, is_text: bool, sets_apart: bool) -> None:
        self._is_text, self._sets_apart = is_text, sets_apart
        self._parts = mime.parts(raw, *marks.extent(raw))
        if len(self._parts) > 2 and (original := marks.unwrapped(raw)) is not raw:
            self._parts = mime.parts(original, *marks.extent(original))

    def decode(self) -> None:
        self._texts, self._charset = _contents(self._parts, self._is_text)

    def read_header(self) -> None:
        self._sender = sender_of(self._parts[0].head, self._charset)
        self._fields = _header_fields(self._parts, self._sender, self._charset)

    def find_urls(self) -> None:
        self._urls: list[str] = []
        for text in self._texts.values():
            self._urls += _URL.split(text, _URLS_OF_A_PART)[1::2]

    def render_html(self) -> None:
        self._markup: list[str] = []
        self._hidden: list[str] = []
        for at, text in self._texts.items():
            if self._parts[at].format == "text/html":
                looks = _LOOKS // len(self._texts)
                self._texts[at], unseen, tags = read_html(text, FIELD_CHARACTERS, looks)
                self._hidden += [unseen] if unseen.strip() else []
                self._markup.append(tags)

    def split_bodies(self) -> None:
        is_forward = self._sets_apart and quotes.is_forward(self._fields[SUBJECT])
        self._bodies: list[str] = []
        self._quoted: list[str] = []
        self._signatures: list[str] = []
        for at, part in enumerate(self._parts):
            if at and (subject := part.head.groups[SUBJECT]):  # of an attached message
                subject = marks.untagged(_decoded(subject, self._charset, False))
                self._bodies.append(_unpadded(subject))
            if (text := self._texts.get(at)) is None:
                continue
            text = without_blobs(text, FIELD_CHARACTERS)
            if self._sets_apart and len(self._bodies) < quotes.MOST_TEXTS:
                text, thread, signature = quotes.split(text, is_forward)
                self._quoted += [_unpadded(thread)] if thread else []
                self._signatures += [signature] if signature else []
            self._bodies.append(_unpadded(text))

    def message(self) -> Message:
        texts = [
            *self._fields,
            _fitted(self._bodies, 2 * FIELD_CHARACTERS),
            "\n".join(self._urls)[:FIELD_CHARACTERS],
            _fitted(self._markup),
        ]
        if self._hidden:
            texts.append(_fitted(self._hidden))
        return Message(texts, _fitted(self._quoted), _fitted(self._signatures), self._sender)


_STEPS = (
    _Draft.decode,
    _Draft.read_header,
    _Draft.find_urls,
    _Draft.render_html,
    _Draft.split_bodies,
)


def _header_fields(parts: list[mime.Part], sender: Sender, charset: str) -> list[str]:
    """The texts of FIELDS before the body."""
    head = parts[0].head
    fields = head.groups[:_BODY]
    if head.has_checks:  # only the receiving server's count, and they are never cut
        fields[RECEIVED] = _CHECK.sub("", fields[RECEIVED]).rstrip("\n")
        results = dict.fromkeys(f"{result.method}:{result.outcome}" for result in sender.results)
        fields[SENDER] = "\n".join(filter(None, [*results, fields[SENDER]]))
    if not head.is_plain:
        fields = [_decoded(lines, charset, at != SUBJECT) for at, lines in enumerate(fields)]
    fields[SUBJECT] = marks.untagged(fields[SUBJECT])
    for at, part in enumerate(parts):
        if at:
            fields[_HEADERS] = f"part:{header_text(part.kind, charset)}\n{fields[_HEADERS]}"
        if filename := part.filename():
            fields[_HEADERS] = f"attachment:{header_text(filename, charset)}\n{fields[_HEADERS]}"
    if max(map(len, fields)) > FIELD_CHARACTERS:
        return [_unpadded(fields[SUBJECT]), *(_fitted(lines.split("\n")) for lines in fields[1:])]
    return fields


def _decoded(lines: str, charset: str, has_names: bool) -> str:
    if not is_encoded(lines):
        return lines
    decoded = []
    for line in lines.split("\n"):
        if is_encoded(line):
            at = line.index(":") + 1 if has_names else 0
            line = line[:at] + header_text(line[at:_VALUE_CHARACTERS], charset)
        decoded.append(line)
    return "\n".join(decoded)


def _contents(parts: list[mime.Part], is_text: bool) -> tuple[dict[int, str], str]:
    """The text of the parts that hold any, by their number; and the first charset declared."""
    sizes = {
        at: len(part.body)
        for at, part in enumerate(parts)
        if part.body and part.format.startswith(("text", "multipart/", "message/"))
    }
    contents, first, limit = {}, "", _share(sizes.values(), _TEXT_BYTES)
    for at in islice(sizes, _TEXT_PARTS):
        part = parts[at]
        content = part.content(limit)
        charset = _declared(part, content)
        # In a string, only what is encoded as ASCII is still to be decoded.
        is_string = is_text and part.body.obj is parts[0].body.obj  # and no attachment's content
        if is_string and not part.transfer.startswith(("b", "q")) and not content.isascii():
            charset = "utf-8"
        if text := decode(content, charset, _GUESSED_BYTES // max(len(sizes), 2)):
            contents[at] = text
        first = first or charset
    return contents, first or _declared(parts[0], b"")


def _declared(part: mime.Part, content: bytes) -> str:
    if named := part.charset():
        return named
    if part.format == "text/html" and (meta := _META_CHARSET.search(content, 0, _META_BYTES)):
        name = meta[1].decode()
        return "" if name.lower() in ("utf-16", "unicode") else name  # it was ASCII
    return ""


def _unpadded(text: str) -> str:
    """The start of a text. In a long one, blanks and rows of signs cannot keep the words out."""
    if len(text) <= FIELD_CHARACTERS:
        return text
    kept, at = "", 0
    while len(kept) < FIELD_CHARACTERS and (words := _WORDS.search(text, at)):
        gap = text[at : min(words.start(), at + 10 * PADDING)]
        kept, at = kept + visible(gap)[:PADDING] + visible(words[0]), words.end()
    return (kept + text[at : at + PADDING])[:FIELD_CHARACTERS]


def _fitted(texts: list[str], limit: int = FIELD_CHARACTERS) -> str:
    """Where they do not fit, the longest are cut: a signature or a decoy crowds nothing out."""
    if len(whole := "\n".join(texts)) <= limit:
        return whole
    share = max(_share([len(text) for text in texts], limit - len(texts)), _LEAST_SHARE)
    return "\n".join([text[:share] for text in texts])[:limit]


def _share(lengths: Collection[int], total: int) -> int:
    """The most that each may keep, so that together they keep `total`."""
    if sum(lengths) <= total:
        return total
    for done, length in enumerate(sorted(lengths)):
        if length * (len(lengths) - done) > total:
            return total // (len(lengths) - done)
        total -= length
    return total
