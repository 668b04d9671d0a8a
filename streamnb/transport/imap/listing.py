"""From the answer to LIST to the user's folders.

The lines are read here, because IMAPClient knows no LIST-STATUS (RFC 5819), and loses its place in
the whole list at one name that is not quoted and has a tab or a space in it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from streamnb.config.folders import FolderSettings
from streamnb.transport.folders import NOT_FOR_MAIL, Folder, decode_name, folder
from streamnb.transport.imap.providers import not_for_mail
from streamnb.transport.imap.sketch import INBOX

Answer = Iterable[bytes | tuple[bytes, bytes] | None]  # as imaplib gives it

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_LIST_LINE = re.compile(rf"\((.*?)\) +({_QUOTED}|NIL) +({_QUOTED}|.*)", re.DOTALL | re.IGNORECASE)
_STATUS_LINE = re.compile(r"(.*?) ?\(([^()]*)\)\s*", re.DOTALL)
_NOT_FOLDERS = {"\\noselect", "\\nonexistent"}


class Status(NamedTuple):
    """Changes whenever a message comes or goes."""

    validity: int
    next_uid: int
    messages: int
    modseq: int  # changes with the flags too (RFC 7162); 0 where the server has none


class Listed(NamedTuple):
    marks: list[str]  # in lower case
    separator: str | None


def read_list(answer: Answer) -> dict[str, Listed]:
    matches = filter(None, map(_LIST_LINE.match, _lines(answer)))
    return {
        _unquoted(name): Listed(marks.lower().split(), _unquoted(sign) if sign[0] == '"' else None)
        for marks, sign, name in (match.groups() for match in matches)
    }


def read_statuses(answer: Answer) -> dict[str, Status]:
    found = {}
    for match in filter(None, map(_STATUS_LINE.fullmatch, _lines(answer))):
        told = dict(re.findall(r"([A-Z]+) (\d+)", match[2].upper()))
        keys = ("UIDVALIDITY", "UIDNEXT", "MESSAGES", "HIGHESTMODSEQ")
        found[_unquoted(match[1])] = Status(*(int(told.get(key, 0)) for key in keys))
    return found


def folders_of(
    listed: dict[str, Listed], foreign: Sequence[str], greeting: str, settings: FolderSettings
) -> dict[str, Folder]:
    """By the server's spelling. `foreign` are the prefixes of folders that others can see too."""
    tops = {name: name.split(separator or "\0")[0] for name, (_, separator) in listed.items()}
    unfit = not_for_mail({decode_name(top) for top in tops.values()}, greeting)
    found = {INBOX: folder(INBOX, FolderSettings())}
    for name, (marks, separator) in listed.items():
        if name.upper() == INBOX or _NOT_FOLDERS.intersection(marks):
            continue
        if (name + (separator or "")).startswith(tuple(foreign)):
            continue
        marks, above = list(marks), name
        while separator and (above := above.rpartition(separator)[0]):
            marks += listed[above].marks if above in listed else []
        if decode_name(tops[name]) in unfit:
            marks.append(NOT_FOR_MAIL)
        found[name] = folder(decode_name(name), settings, separator, marks)
    return found


def quoted(name: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def _lines(answer: Answer) -> Iterator[str]:
    """imaplib cuts a line after each literal, which is put back here as a quoted string."""
    line = ""
    for piece in answer:
        if isinstance(piece, tuple):
            before, literal = (part.decode(errors="replace") for part in piece)
            line += before.rpartition("{")[0] + quoted(literal)
        else:
            yield line + (piece or b"").decode(errors="replace")
            line = ""


def _unquoted(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text
