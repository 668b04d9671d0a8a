"""The verdict that an event was given, and the policy that decided it. Both travel on the log."""

from typing import Self

from msgspec import Struct, json, msgpack
from msgspec.structs import astuple

from streamnb.config.model import ModelSettings
from streamnb.events import Status

_LONGEST, _LIKELIEST = 1000, 4  # on the log, a longer verdict keeps only so many classes


class Policy(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The writer's settings that turn probabilities into a label and a status.

    A record leaves out those at their default, so these defaults can never change.
    """

    warm_up: int = 5
    confidence: float = 0.8
    class_confidence: dict[str, float] = {}
    costs: dict[str, float] = {}
    precision: float | None = None
    audit: float = 0.0

    @classmethod
    def of(cls, settings: ModelSettings) -> Self:
        return cls(*(getattr(settings, name) for name in cls.__struct_fields__))


class Verdict(Struct, array_like=True, omit_defaults=True, gc=False):
    """Format 1 kept only the probabilities, and a rebuild keeps no status."""

    probabilities: dict[str, float]
    version: int | None = None
    label: str | None = None
    status: Status | None = None
    audit: bool = False
    rule: str | None = None  # that decided in the model's place
    support: int | None = None  # in place of the status: see `models.protocol.Run`
    certainty: float | None = None  # with audits, where only the threshold can keep it from ok
    unfamiliar: bool = False  # it is unsure because the event is like no lesson


class _OldVerdict(Verdict, array_like=False):
    """Formats 1 and 2 have it as an object of JSON."""


encode_verdict = msgpack.Encoder().encode
_decode, _decode_old = msgpack.Decoder(Verdict).decode, json.Decoder(_OldVerdict).decode
_OLD_START = ord("{")


def decode_verdict(encoded: bytes) -> Verdict:
    if encoded[0] == _OLD_START:
        return Verdict(*astuple(_decode_old(encoded)))
    return _decode(encoded)


def shortened(encoded: bytes) -> bytes:
    if len(encoded) <= _LONGEST:
        return encoded
    verdict = decode_verdict(encoded)
    likeliest = sorted(verdict.probabilities.items(), key=lambda item: -item[1])
    verdict.probabilities = dict(likeliest[:_LIKELIEST])
    return encode_verdict(verdict)


def renamed(encoded: bytes, old: str, new: str | None) -> bytes:
    """The verdict with another name for a class, or without the class."""
    if not encoded or (encoded[0] != _OLD_START and old.encode() not in encoded):
        return encoded
    verdict = decode_verdict(encoded)
    probability = verdict.probabilities.pop(old, None)
    if new is not None and probability is not None:
        verdict.probabilities[new] = verdict.probabilities.get(new, 0.0) + probability
    if verdict.label == old:
        verdict.label = new
        if new is None:
            verdict.status, verdict.audit = "unsure", False
    return encode_verdict(verdict)
