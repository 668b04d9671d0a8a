"""What the receiving server found when it checked the sender (RFC 8601).

Anybody can write `Authentication-Results` into a message before sending it. Servers put their own
lines on top, so the place of a line among the `Received` lines tells whose it is.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from streamnb.features.addresses import ASIDE, organisation
from streamnb.readings import Proof

_LINES, _OWN_LINES, _LINE_CHARACTERS = 60, 10, 2000  # that are looked at
# The name that the sender gave, and then the one that the receiver looked up, if it is there.
_FROM = re.compile(r"from\s++([^\s()]{1,255}+)(?:\s++\(([^\s()=\[]{1,255}+)\s++\[)?", re.IGNORECASE)
_BY = re.compile(r"\sby\s++([^\s();]{1,255})", re.IGNORECASE)
_IP = re.compile(r"[\[( ](?:IPv6:)?(\d++\.\d++\.\d++\.\d++|[0-9a-f]*+:[0-9a-f:]++)(?=[\]) ])")
_PRIVATE = re.compile(r"(?:127|10|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.|::1$|f[cde]..:")
_RESULT = re.compile(r"\s*+(spf|dkim|dmarc|arc|compauth)\s*+=\s*+([a-z]++)")
_DOMAIN = re.compile(r"\s(?:header\.(?:from|d|i)|smtp\.mail(?:from)?)\s*+=\s*+(\S{1,320})")
_MICROSOFT = ("outlook.com", "office365.com")  # whose servers leave their name out


class Result(NamedTuple):
    method: str
    outcome: str
    domain: str  # the organisation that was checked, if it is named


def own_results(trace: list[str]) -> list[Result]:
    """`trace` is the Received, Received-SPF and Authentication-Results lines, from the top."""
    results: list[Result] = []
    for value, may_pass in islice(_own_values(trace[:_LINES]), _OWN_LINES):
        reported = {result.method for result in results}  # the topmost line on a method counts
        for statement in value.split(";"):
            found = _RESULT.match(statement)
            if found and found[1] not in reported and (may_pass or found[2] != "pass"):
                domain = _DOMAIN.search(statement)
                results.append(
                    Result(found[1], found[2], organisation(domain[1]) if domain else "")
                )
    return results


def proof_of(results: list[Result], domain: str) -> Proof:
    """For an address of this organisation."""
    if not results:
        return Proof.UNCHECKED
    failed = {result.method for result in results if result.outcome == "fail"}
    if "dmarc" in failed:
        return Proof.FAILED
    if domain in passed_domains(results) or Result("dmarc", "pass", "") in results:
        return Proof.PROVEN
    return Proof.FAILED if failed & {"spf", "compauth"} else Proof.UNPROVEN


def passed_domains(results: list[Result]) -> list[str]:
    return [result.domain for result in results if result.outcome == "pass" and result.domain]


def came_from_outside(trace: list[str]) -> bool:
    lines = (line[:_LINE_CHARACTERS].partition(":") for line in trace[:_LINES])
    return any(name.lower() == "received" and _taken_in_by(value) for name, _, value in lines)


def _own_values(trace: list[str]) -> Iterator[tuple[str, bool]]:
    """Those above the line by which the message came in, and that server's own right below it.

    Each comes with whether a pass is to be believed. Below that line, only the first can be told
    from a forger's who uses the server's name.
    """
    border = None  # the organisation of the server that took the message in
    is_first = True
    for line in trace:
        name, _, value = line[:_LINE_CHARACTERS].partition(":")
        if (name := name.lower()) == "received":
            if border is not None:
                return
            border = _taken_in_by(value)
        elif name == "received-spf":
            if border is None and value.lower().startswith("fail"):
                yield "spf=fail", False
        else:
            value = ASIDE.sub("", value).lower()
            server = value.partition(";")[0].strip().partition(" ")[0]
            is_nameless = "=" in server and border in _MICROSOFT
            if border is None or is_nameless or organisation(server) == border:
                yield value, border is None or is_first
                is_first = False


def _taken_in_by(received: str) -> str | None:
    """The organisation that wrote a Received line, unless the message came from one of its own."""
    sender, receiver = _FROM.match(received), _BY.search(received)
    if not (sender and receiver) or " with LMTP" in received[receiver.end() :].partition(";")[0]:
        return None
    ours, theirs = organisation(receiver[1]), organisation(sender[2] or sender[1])
    ips = _IP.findall(received, 0, receiver.end())
    is_local = all(map(_PRIVATE.match, ips)) if ips else theirs == "localhost"
    return None if is_local or theirs == ours else ours
