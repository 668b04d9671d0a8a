"""From bytes to text: a part in its charset, and a header with its encoded words (RFC 2047)."""

import binascii
import re
from encodings.aliases import aliases
from functools import lru_cache
from itertools import filterfalse

from w3lib.encoding import html_to_unicode, resolve_encoding

# Python has these, and browsers have dropped them or never had them.
_NOT_ON_THE_WEB = re.compile(r"utf_7|utf_32.*|iso2022_(kr|jp_.*)|hz|johab|cp\d+|mac_.*")
_CODECS = {codec: codec for codec in aliases.values()} | aliases
_SAYS_NOTHING = ("", "ascii", "us-ascii")  # about 8-bit bytes
_LIKE_ASCII = frozenset((*_SAYS_NOTHING, "utf-8", "iso-8859-1", "iso-8859-15", "windows-1252"))
_SAMPLE_BYTES = 1024
_EIGHT_BIT = re.compile(rb"[\x80-\xff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_BASE64 = re.compile(rb"[^A-Za-z0-9+/=\s]")
_ENCODED_WORD = re.compile(r"=\?([^?*\s]{0,40}+)(?:\*[\w-]{1,20}+)?\?([bBqQ])\?([^?]*+)\?=")


def decode(data: bytes, charset: str, guessed_bytes: int = 1024) -> str:
    """As a browser would. Guessing is slow, and so are Python's codecs, so both get only a part."""
    if charset.lower() in _LIKE_ASCII and data.isascii() and b"\x1b" not in data:
        return data.decode()  # most mail, and several times as fast
    content_type, codec = _named(charset)
    if codec:
        return _SURROGATE.sub("\ufffd", data[: 8 * guessed_bytes].decode(codec, "replace"))
    if not content_type and len(data) > min(guessed_bytes, _SAMPLE_BYTES) and not data.isascii():
        first = next(_EIGHT_BIT.finditer(data)).start()
        data = data[: first + guessed_bytes]
        content_type = f"charset={html_to_unicode(None, _sample(data, first))[0]}"
    if data[-5:].lower() == b"<meta":  # w3lib 2.6 panics where the bytes end so
        data += b" "
    return html_to_unicode(content_type, data)[1]


def _sample(data: bytes, first: int) -> bytes:
    """The start, up to the `first` byte that is not ASCII, and some words that have such bytes.

    Other words tell nothing about the charset, and guessing takes a microsecond for each byte.
    """
    words = bytearray()
    for word in filterfalse(bytes.isascii, data[first:].split()):
        words += word + b" "
        if len(words) > _SAMPLE_BYTES:
            break
    return data[:first] + words


@lru_cache(maxsize=256)
def _named(charset: str) -> tuple[str | None, str | None]:
    """A charset as a content type for w3lib, or else as a codec of Python's; or as neither."""
    if (name := charset.lower().removeprefix("x-")) in _SAYS_NOTHING:
        return None, None
    codec = _CODECS.get(name.replace("-", "_"), "")
    known = resolve_encoding(charset) or resolve_encoding(name) or resolve_encoding(codec)
    if known not in (None, "replacement"):
        return f"charset={known}", None
    return None, codec if _NOT_ON_THE_WEB.fullmatch(codec) else None


def from_base64(data: bytes) -> bytes:
    """With or without padding, and up to a footer that a mailing list has added."""
    if b"-" in data or b"_" in data or b":" in data:  # which every footer has
        data = _NOT_BASE64.split(data, 1)[0]
    try:
        return binascii.a2b_base64(data + b"==")
    except binascii.Error:  # it ends on six bits, which make no byte
        return binascii.a2b_base64(data + b"A==")[:-1]


def is_encoded(header: str) -> bool:
    """Whether `header_text` has anything to do."""
    return "=?" in header or "\x1b" in header or not header.isascii()


def header_text(value: str, charset: str) -> str:
    """A header is UTF-8 (RFC 6532). With other bytes, or ISO 2022's shifts, it is in `charset`."""
    if "\x1b" in value or _SURROGATE.search(value):
        value = decode(value.encode(errors="surrogateescape"), charset)
    pieces = _ENCODED_WORD.split(value)
    texts, run = [pieces[0]], b""
    for at in range(1, len(pieces), 4):
        own, method, letters, after = pieces[at : at + 4]
        data = letters.encode()
        run += from_base64(data) if method in "bB" else binascii.a2b_qp(data, header=True)
        if at + 4 == len(pieces) or after.strip():
            texts += decode(run, own), after
        elif pieces[at + 4].lower() != own.lower() or run.endswith(b"\x1b(B"):
            texts.append(decode(run, own))  # two shifts of ISO-2022-JP in a row are an error
        else:
            continue  # a character may be split between two words
        run = b""
    return "".join(texts).replace("\n", " ")
