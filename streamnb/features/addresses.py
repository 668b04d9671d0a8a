"""Names, addresses and domains, as the header of a message spells them (RFC 5322)."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_QUOTED = r'"(?:[^"\\]|\\.){0,1000}+"'
_COMMENT = r"\((?:[^()\\]|\\.|\((?:[^()\\]|\\.){0,1000}+\)){0,1000}+\)"
ASIDE = re.compile(f"{_QUOTED}|{_COMMENT}")  # in which `<`, `@` and `;` mean nothing

_USUAL = re.compile(r'\s*+(?:"([^"\\]*+)"\s*+|([^"(<@]*+))<([^\s<>"(]++)>\s*+')
_BRACKETED = re.compile(r"<([^<>]*+)>")
_ADDRESS = re.compile(r"(?<![^\s<>,;:])[^\s<>,;:@]{1,64}+@[^\s<>,;:@]{1,255}+")
_LIST_CHARACTERS = 8000


def mailbox(value: str) -> tuple[str, str]:
    """The display name, still encoded, and the address in lower case. Either may be empty."""
    if usual := _USUAL.fullmatch(value):
        return (usual[1] or usual[2] or "").strip(), usual[3].lower()
    bare = ASIDE.sub(lambda aside: " " * len(aside[0]), value)
    if brackets := list(_BRACKETED.finditer(bare)):  # mail programs show the last as the address
        return value[: brackets[-1].start()].strip(' "'), brackets[-1][1].strip().lower()
    if address := _ADDRESS.search(bare):
        return value[address.end() :].strip(" ()"), address[0].lower()
    return value.strip(' "'), ""


def addresses(value: str) -> Iterator[str]:
    """All those of a header such as To, in lower case."""
    return (
        address[0].lower()
        for address in _ADDRESS.finditer(ASIDE.sub(" ", value[:_LIST_CHARACTERS]))
    )


@lru_cache(maxsize=8192)
def organisation(host: str) -> str:
    """The domain that its owner registered: bank.co.uk, for mail.bank.co.uk or an address there."""
    host = host.rpartition("@")[2].lower().strip(".")
    if host.count(".") < 2:
        return host
    return _suffixes(with_punycode="xn--" in host).privatesuffix(host) or host


@cache
def _suffixes(with_punycode: bool) -> "PublicSuffixList":
    """Few hosts need punycode, and with it the list takes three times as long to load."""
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_encoded_idn=with_punycode)
