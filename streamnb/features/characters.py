"""The kinds of characters, by which a text falls into words."""

import re
import sys
import unicodedata

import numpy as np
from numpy.typing import NDArray

from streamnb.jit import Words, inner, signed

Kinds = NDArray[np.uint8]

GAP, LETTER, SYLLABLE, SIGN = range(4)
SYLLABLES = re.compile(  # the letters of scripts in which spaces do not mark each word
    "[\u1100-\u11ff\u3005\u3040-\u30ff\u3130-\u318f\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\ua9e0-\ua9ff\uaa60-\uaadf"  # Thai, Lao, Myanmar, Khmer
    "\u1950-\u19df\u1a00-\u1aaf\u1b00-\u1b7f\ua980-\ua9df"  # Tai, Buginese, Balinese, Javanese
    "\u3100-\u312f\u31a0-\u31bf\u31f0-\u31ff\ua000-\ua48f]"  # Bopomofo, small kana, Yi
)


def _character_kinds() -> Kinds:
    plane = np.arange(0x10000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    by_category = dict.fromkeys("LMN", LETTER) | dict.fromkeys("PS", SIGN)
    kinds = np.array([by_category.get(unicodedata.category(c)[0], GAP) for c in plane], np.uint8)
    syllables = np.array([match.start() for match in SYLLABLES.finditer(plane)])
    kinds[syllables[kinds[syllables] == LETTER]] = SYLLABLE
    kinds[ord("_")] = LETTER
    past_plane = np.full(sys.maxunicode + 1 - len(kinds), SYLLABLE, np.uint8)  # emoji, and rare Han
    past_plane[: 0x1F000 - len(kinds)] = LETTER
    return np.concatenate([kinds, past_plane])


CHARACTER_KINDS = _character_kinds()
IS_LETTER = np.isin(CHARACTER_KINDS[:0x10000], (LETTER, SYLLABLE))


def code_points(text: str) -> Words:
    return np.frombuffer(np.str_(text), np.uint32, len(text))  # faster than encoding it


@inner
def kind_of(character: int, kinds: Kinds) -> int:
    return signed(kinds[character])
