"""Who sent a message: the name and address in From, and what the receiving server found."""

import re
import zlib
from functools import lru_cache
from hashlib import blake2b

from msgspec import Struct

from streamnb.features.addresses import mailbox, organisation
from streamnb.features.authentication import Result, own_results, passed_domains, proof_of
from streamnb.features.charsets import header_text, is_encoded
from streamnb.features.headers import OTHERS, RECEIVED, SENDER, Head
from streamnb.features.marks import read_header
from streamnb.features.spelling import normalise
from streamnb.readings import Identity, Proof

_FROM_CHARACTERS = 1000
_FROM = re.compile(rf"\n(?i:from):(.{{0,{_FROM_CHARACTERS}}})")
_LIST = re.compile(r"^list-id:(.{1,300})", re.IGNORECASE | re.MULTILINE)
_SIGNS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
# Anybody can have an address at these, so the domain does not tell who is writing.
_OPEN_TO_ALL = re.compile(
    r"(?:gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|aol|icloud|me|proton|protonmail|gmx"
    r"|web|mail|yandex|zoho|qq|163|126|naver|daum|hanmail|orange|free|t-online|libero|seznam)\..*"
)


class Sender(Struct):
    name: str
    address: str  # in lower case
    results: list[Result]  # of the receiving server
    proof: Proof
    origin: str  # where mail under this name comes from: a domain, an address or a mailing list

    @property
    def is_forged(self) -> bool:
        return self.proof in (Proof.FAILED, Proof.RELAYED)


def read_sender(raw: bytes) -> Sender:
    return sender_of(read_header(raw))


def sender_of(head: Head, charset: str = "") -> Sender:
    found = _FROM.search("\n" + head.groups[SENDER])
    name, address, domain, origin = _author(found[1] if found else "", charset)
    results = own_results(head.groups[RECEIVED].split("\n")) if head.has_checks else []
    proof = proof_of(results, domain)
    if proof is Proof.FAILED:
        relays, listed = passed_domains(results), _LIST.search(head.groups[OTHERS])
        if relays and listed:
            proof, origin = Proof.RELAYED, f"{mailbox(listed[1])[1]} via {min(relays)}"
    return Sender(name, address, results, proof, origin)


@lru_cache(maxsize=4096)
def _author(value: str, charset: str) -> tuple[str, str, str, str]:
    """Of a From header: the name, the address, its organisation, and the origin."""
    name, address = mailbox(value)
    if is_encoded(value):
        name, address = header_text(name, charset), header_text(address, charset)
    domain = organisation(address)
    return name, address, domain, address if _OPEN_TO_ALL.fullmatch(domain) else domain


def identity_of(sender: Sender) -> bytes:
    """The packed field."""
    return _identity(sender.name, sender.address, sender.origin, sender.proof)


@lru_cache(maxsize=4096)
def _identity(name: str, address: str, origin: str, proof: Proof) -> bytes:
    """Names count as a reader takes them in: "Lee, Ann" is "ann lee" is "AnnLee"."""
    last, _, first = name.partition(",")
    claims = _letters(first + last) or _letters(address), _letters(address)
    digest = blake2b(origin.encode(errors="replace"), digest_size=8).digest()
    return Identity(
        zlib.crc32(claims[0]), zlib.crc32(claims[1]), int.from_bytes(digest), proof
    ).packed()


def identity_terms(sender: Sender) -> list[tuple[int, str]]:
    """Its tokens, as people read them."""
    _, *tokens = memoryview(identity_of(sender)).cast("I")
    origin = f"from {sender.origin}"
    spelled = sender.name or sender.address, sender.address, origin, origin, sender.proof.name
    return list(zip(tokens, map(str.lower, spelled), strict=True))


def _letters(text: str) -> bytes:
    return normalise(text).encode(errors="replace").translate(None, _SIGNS)
