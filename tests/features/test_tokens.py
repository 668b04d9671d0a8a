"""Stored models depend on every bit of a token, so the hashes are written out here plainly."""

import math
import re
from itertools import pairwise

import numpy as np
import pytest

from streamnb.features import tokens
from streamnb.features.characters import code_points

KEY, PRIME = 0xFEDCBA98, 0x100000001B3
TEXT = "win £1,000 today: call 0800 or write to prizes4u@example.org - win today!"
PIECES = re.findall(r"\w+|\S", TEXT)


def times(a, b):
    return (a * b + 2**63) % 2**64 - 2**63


def fnv(characters, state=KEY):
    for character in characters:
        state = times(state ^ ord(character), PRIME)
    return state


def words():
    return map(fnv, re.findall(r"\w+", TEXT))


def pieces():
    for piece in PIECES:
        yield from (fnv(piece), fnv(piece[:4]))
        if re.search(r"\d", piece):
            yield fnv(re.sub(r"\d", "0", re.sub(r"\D+", chr(1), piece)), ~KEY)
    yield KEY << 8 | int(2 * math.log2(len(TEXT) + 1))


def pairs():
    states = list(map(fnv, PIECES))
    return (times(a ^ a >> 29, PRIME**2) ^ b for a, b in pairwise(states))


def letters():
    text = list(map(ord, re.sub(r"\d", "0", f" {TEXT} ")))
    for a, b, c, d in zip(text, text[1:], text[2:], text[3:], strict=False):
        yield times(times(KEY ^ (a << 16 | b), PRIME) ^ (c << 16 | d), PRIME)


@pytest.mark.parametrize("plain", [words, pieces, pairs, letters])
def test_tokens_are_these_hashes_each_once(plain):
    mode = getattr(tokens, plain.__name__.upper()) | tokens.ONCE
    packed, _ = tokens.tokenize([TEXT], tokens.PLAN.pack(KEY, mode, len(TEXT), 0))
    mixed = (times(state ^ state % 2**64 >> 32, 0x2545F4914F6CDD1D) for state in plain())
    expected = list(dict.fromkeys(state % 2**64 >> 32 for state in mixed))
    assert np.frombuffer(packed, np.uint32).tolist() == [len(expected), *expected]


@pytest.mark.parametrize("text", [TEXT, "", "a", "1!" * 3000, "中文" * 3000])
def test_pairs_that_are_made_with_their_pieces_are_those_made_alone(text):
    pieces = tokens.PLAN.pack(KEY, tokens.PIECES | tokens.ONCE, len(text), 0)
    pairs = tokens.PLAN.pack(KEY - 1, tokens.PAIRS | tokens.ONCE | tokens.AGAIN, len(text), 0)
    apart = b"".join(tokens.tokenize([text], plan)[0] for plan in (pieces, pairs))
    assert bytes(tokens.tokenize([text, text], 2 * (pieces + pairs))[0]) == 2 * apart


@pytest.mark.parametrize("text", ["", "\0", "a\0\0", "é€\ud800😀"])
def test_a_text_has_a_code_point_for_each_character(text):
    assert code_points(text).tolist() == list(map(ord, text))
