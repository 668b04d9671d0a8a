"""Base64 that was pasted into a text, such as a picture. Its thousands of words mean nothing."""

import re

SHORTEST = 300  # characters

_LETTER = "[A-Za-z0-9+/]"
_BREAK = r"(?:[\s>]|\\r|\\n){0,12}+"  # between its lines, also in a quote or in JSON
_GOES_ON = rf"(?:{_LETTER}{{56}}|{_LETTER}*+{_BREAK}{_LETTER}{{56}})"
# A look at every 101st place costs next to nothing, and a blob has a long run at most of them.
_SAMPLED = re.compile(rf"(?s:.{{101}})*?{_LETTER}{{24}}{_GOES_ON}")
_BLOB = re.compile(
    rf"(?:!\[[^\]\n]{{0,80}}+\]\(|<img src=.)?(?:data:[\w/+.-]{{0,60}}+;base64,|(?<!{_LETTER}))"
    rf"((?:{_LETTER}{{56,}}+{_BREAK})++)(?:{_LETTER}*+=++|{_LETTER}*+(?=\r?\n|\Z))?"
)
_SEARCHED = 2**24


def without_blobs(text: str, wanted: int) -> str:
    """At least the first `wanted` characters that are left of a text."""
    if len(text) < SHORTEST or not _SAMPLED.match(text, 0, wanted):
        return text
    kept, at = [], 0
    while wanted > 0 and (start := _BLOB.search(text, at, at + wanted + SHORTEST)):
        blob = _BLOB.match(text, start.start(), _SEARCHED) or start
        is_blob = len(blob[1]) >= SHORTEST and not _is_one_case(blob[1][:SHORTEST])
        kept.append(text[at : blob.start()] + " " if is_blob else text[at : blob.end()])
        at, wanted = blob.end(), wanted - len(kept[-1])
    return "".join(kept) + text[at:]


def _is_one_case(letters: str) -> bool:
    """As a long word is, or a gene. Base64 of anything but zeros is not."""
    return letters.isalpha() and (letters.islower() or letters.isupper())
