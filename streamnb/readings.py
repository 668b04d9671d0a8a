"""Fields that the reader derives from a text or a message, and that others must recognise."""

import struct
from enum import IntEnum
from typing import NamedTuple

from streamnb.packing import TEXT, Field

# After the name of a text. The first two read it again, and the others are set apart from it.
PAIRS, LETTERS, QUOTED, SIGNATURE = " (pairs)", " (letters)", " (quoted)", " (signature)"
DERIVED = (PAIRS, LETTERS, QUOTED, SIGNATURE)
# A word that is set apart has the token that it would have in the text, with these bits flipped.
APART = {QUOTED: 0x5BD1E995, SIGNATURE: 0x2F693B55}

IDENTITY = Field(TEXT, "identity")  # the last field of a message

SPAM = "spam"  # the class whose verdict loses a message
# Beside `models.protocol.ENOUGH` in `Run.lacking`: what its sender says about a verdict.
FORGED, LOOK_ALIKE, KNOWN_SENDER = -4, -5, -6


class Proof(IntEnum):
    """How far the receiving server bore out the address in From. The values are tokens."""

    UNCHECKED = 0x9E3779B0  # it left no results
    UNPROVEN = 0x9E3779B1
    PROVEN = 0x9E3779B2
    FAILED = 0x9E3779B3
    RELAYED = 0x9E3779B4  # it failed, but came from a mailing list that passed


class Identity(NamedTuple):
    """Hashes. That of the origin is twice as long, since a forger would gain by matching it."""

    name: int
    address: int
    origin: int
    proof: int

    def packed(self) -> bytes:
        return _PACKED.pack(_TOKENS, *self)


_PACKED, _TOKENS = struct.Struct("<3IQI"), 5
_PROOFS = tuple(proof.to_bytes(4, "little") for proof in Proof)


def allows_ok(finding: int, label: str) -> bool:
    """Whether a verdict may be sure, given this finding. A copy is never surely good."""
    return finding == KNOWN_SENDER or (finding in (FORGED, LOOK_ALIKE) and label == SPAM)


def identity_in(features: bytes) -> Identity | None:
    if not features.endswith(_PROOFS) or len(features) < _PACKED.size:
        return None
    values = _PACKED.unpack_from(features, -_PACKED.size)
    return tuple.__new__(Identity, values[1:]) if values[0] == _TOKENS else None
