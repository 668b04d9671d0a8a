import struct

import compressed_rtf
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from streamnb.features.lzfu import decompress

WORDS = [rb"{\rtf1\ansi", rb"\par ", b"Times New Roman", b"\r\n", b"a", b"ab", b" ", b"\0", b"\xe9"]
LONGER_THAN_THE_WINDOW = b"".join(rb"\par line %d" % (n * n) for n in range(400))


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.sampled_from(WORDS), max_size=40).map(b"".join), st.booleans())
@example(b"ab" * 100, True)
@example(LONGER_THAN_THE_WINDOW, True)
def test_it_reads_what_another_program_compressed(rtf, is_compressed):
    assert decompress(compressed_rtf.compress(rtf, is_compressed)) == rtf


def test_damage_is_an_error_and_no_text():
    whole = compressed_rtf.compress(rb"{\rtf1 hello}")
    for damaged in whole[:10], whole[:-3], whole[:-4] + b"....", whole.replace(b"LZFu", b"LZFv"):
        with pytest.raises((ValueError, struct.error)):
            decompress(damaged)
