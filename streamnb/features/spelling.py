"""One spelling for what reads the same."""

import re
import unicodedata
from functools import cache

# Unicode's Default_Ignorable_Code_Point, as first and last.
INVISIBLE = (
    *((code, code) for code in (0xAD, 0x34F, 0x61C, 0x3164, 0xFEFF, 0xFFA0)),
    *((0x115F, 0x1160), (0x17B4, 0x17B5), (0x180B, 0x180F), (0x200B, 0x200F), (0x202A, 0x202E)),
    *((0x2060, 0x206F), (0xFE00, 0xFE0F), (0xFFF0, 0xFFF8), (0x1BCA0, 0x1BCA3)),
    *((0x1D173, 0x1D17A), (0xE0000, 0xE0FFF)),
)
# Searching is several times as fast for a pattern that starts with a plain set.
_INVISIBLE = re.compile("[{0}][{0}]*".format("".join(f"{a:c}-{b:c}" for a, b in INVISIBLE)))
_NORMALISED_AT_ONCE = 1000  # characters: NFKC is quadratic in a run of combining marks
_AROUND = 30  # characters on each side of a word
_ASCII = bytes(range(128))

_LATIN = r"A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u024f\u0259\u1e00-\u1eff"
_CYRILLIC, _GREEK = r"\u0400-\u052f", r"\u037f\u0386\u0388-\u03ff\u1f00-\u1ffc"
_OTHER = r"\u0531-\u0586\u13a0-\u13fd\u2c80-\u2cf3\ua4d0-\ua4f7\uab70-\uabbf"  # that have twins
_SMALL_CAPITALS = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢɑɡɩ"  # and three more of the phonetic alphabet
# Each word is a letter and those that imitate it: the confusables of Unicode's UTS #39, and those
# that look like its small capital.
_AS_LATIN = (
    "aɑαаᴀ bƄЬьвᏏʙ cсςⲥꮯᴄ dԁᏧꓒᴅ eеҽεᴇ fքғꜰ gɡցɢ hһհнᏂʜ iɩιіӏᎥɪ jϳјᴊ kκкᴋ lǀʟ mмᴍ nηпոռɴ oοσоօⲟᴏ"
    " pρрⲣᴘ qԛգզǫꞯ rгⲅꮁʀ sѕꮪꜱ tτтᴛ uυսᴜ vνѵꮩᴠ wωѡԝաꮃᴡ xχх yγуүʏ zꮓᴢ AΑАᎪꓮ BΒВᏴꓐ CСᏟⲤꓚ DᎠꓓ"
    " EΕЕᎬꓰ FϜꓝ GԌᏀᏳꓖ HΗНҺᎻⲎꓧ IΙІӀⲒꓲ JͿЈᎫꓙ KΚКᏦⲔꓗ LᏞⳐꓡ MΜϺМᎷⲘꓟ NΝⲚꓠ OΟОՕᎾⲞꓳ PΡРᏢⲢꓑ QԚ RᎡᏒꓣ"
    " SЅՏᏕᏚꓢ TΤТᎢⲦꓔ UՍꓴ VѴᏙꓦ WԜᎳᏔꓪ XΧХⲬꓫ YΥУҮᎩᎽⲨꓬ ZΖᏃꓜ ëё ïїϊ ËЁ ÏЇ óό áά"
)
_AS_CYRILLIC = (
    "аaα сc еe іi кkκ оoο рpρ уyγ хxχ иu пnπ тmτ гr ьb фφ ёë АAΑ ВBΒ СC ЕEΕ НHΗ ІIΙ КKΚ МMΜ ОOΟ"
    " РPΡ ТTΤ ХXΧ УYΥ ГΓ ПΠ ФΦ ЛΛ ЁË"
)
_AS_GREEK = (
    "αaа ιiі κkк νv οoо ρpр τtт υu χxх γy ηn ωw ΑAА ΒBВ ΕEЕ ΖZ ΗHН ΙIІ ΚKК ΜMМ ΝN ΟOО ΡPР ΤTТ ΥY"
    " ΧXХ"
)
# Any but the letters and signs of most Western text, which need no more than case folding.
_UNUSUAL = re.compile("[^\0-\x9f¡-§©«®°·»¿-ıĴ-ľŁ-ňŊ-ž–—‘-„•€]")
_NOT_LATIN = re.compile(f"[{_CYRILLIC}{_GREEK}{_OTHER}{_SMALL_CAPITALS}]")


def visible(text: str) -> str:
    if text.isascii() or not _INVISIBLE.search(_beyond_ascii(text)):
        return text
    return _INVISIBLE.sub("", text)


def normalise(text: str) -> str:
    """NFKC, case folded, without invisible characters, look-alikes as what they imitate."""
    if text.isascii() or (text := text.replace("\xa0", " ")).isascii():
        return text.lower()
    if not _UNUSUAL.search(_beyond_ascii(text)):
        return text.casefold()
    text, step = visible(text), _NORMALISED_AT_ONCE
    pieces = [text[at : at + step] for at in range(0, len(text), step)]
    text = "".join([unicodedata.normalize("NFKC", piece) for piece in pieces])
    return (_unmasked(text) if _NOT_LATIN.search(text) else text).casefold()


def _beyond_ascii(text: str) -> str:
    """Most texts have few such characters, and this finds them faster than a pattern does."""
    return text.encode(errors="ignore").translate(None, _ASCII).decode()


class _Script:
    def __init__(self, letters: str, imitations: str) -> None:
        self.table = {ord(other): word[0] for word in imitations.split() for other in word[1:]}
        self._run = re.compile(f"[{letters}]+")

    def spells(self, word: str) -> bool:
        return bool(self._run.fullmatch(word.translate(self.table)))


@cache
def _scripts() -> tuple[re.Pattern[str], re.Pattern[str], list[_Script]]:
    """A word; one that mixes scripts or has small capitals; and the scripts that it may imitate."""
    alphabets = (_LATIN, _CYRILLIC, _GREEK, _OTHER)
    letter = f"[{''.join(alphabets)}{_SMALL_CAPITALS}]"
    pure = "|".join(f"[{own}]++" for own in alphabets)
    return (
        re.compile(f"{letter}+"),
        re.compile(f"(?<!{letter})((?!(?:{pure})(?!{letter})){letter}++)"),
        list(map(_Script, alphabets, (_AS_LATIN, _AS_CYRILLIC, _AS_GREEK))),
    )


def _unmasked(text: str) -> str:
    """Each mixed word in a script that can spell it: of several, that of most words around it."""
    word, mixed, scripts = _scripts()
    pieces = mixed.split(text)
    for at in range(1, len(pieces), 2):
        able = [script for script in scripts if script.spells(pieces[at])]
        if len(able) > 1:
            before = "".join(piece[-_AROUND:] for piece in pieces[max(at - 3, 0) : at])
            after = "".join(piece[:_AROUND] for piece in pieces[at + 1 : at + 4])
            around = word.findall(f"{before[-_AROUND:]} {after[:_AROUND]}")
            able.sort(key=lambda script: -sum(map(script.spells, around)))
        if able:
            pieces[at] = pieces[at].translate(able[0].table)
    return "".join(pieces)
