"""What is new in a text, apart from the thread that it quotes and from its signature.

One pass finds the lines at which mail programs start either. The libraries for this take 0.6 to
2 ms for 40 lines, which is many times the cost of reading and scoring the whole message.
"""

import re
from typing import NamedTuple

SIGNATURE_MARK = "\x01"  # starts each line of what HTML marks as a signature

_SEARCHED = 16_000  # characters
_LONGEST_SIGNATURE = 2500
_FORWARDED_WITHIN = 400  # characters from "Forwarded message" to its From line or its first `>`
_LONGEST_LANDMARK = 300
_SHORT = 400  # characters of a new text that anything beside it can drown
_FEWEST_LETTERS = 8  # of a text that says something of its own

_END = r"[ \t\r]*+(?=\n|\Z)"
_WROTE = (
    "wrote|writes|schrieb|écrit|escribió|escreveu|scritto|schreef|geschreven|skrev|kirjoitti"
    "|napisał|pisze|napsal|yazdı|писал|пишет|写道|寫道|작성|書きました"
)
_FROM = "From|FROM|Von|De|Da|Van|Från|Fra|Od|От|Lähettäjä|发件人|寄件者|差出人|보낸 ?사람"
_NEXT_HEADER = (
    "sent|date|to|subject|gesendet|datum|an|envoyé|à|enviad[oa](?: el| em)?|fecha|para|inviato|data"
    "|verzonden|skickat|sendt|wysłano|отправлено|дата|lähetetty|发送时间|寄件日期|送信日時"
    "|보낸 날짜"
)
_ORIGINAL = (
    "original (?:message|nachricht|appointment)|reply message|ursprüngliche nachricht"
    "|message d.origine|mensaje original|mensagem original|messaggio originale"
    "|oorspronkelijk bericht|ursprungligt meddelande|oprindelig meddelelse|исходное сообщение"
    "|原始邮件|元のメッセージ|원본 메시지|(?:please )?(?:type your )?reply above this line"
)
_FORWARDED = (
    "(?:begin )?forwarded (?:message|by)|weitergeleitete nachricht|anfang der weitergeleiteten"
    "|message transféré|début du message (?:réexpédié|transféré)|(?:inicio del )?mensaje reenviado"
    "|mensagem encaminhada|messaggio inoltrato|doorgestuurd bericht|vidarebefordrat meddelande"
    "|пересылаемое сообщение|转发的?邮件|転送メッセージ|전달된 메시지"
)
_CLOSING = (
    "(?:Best|Kind|Warm|Warmest|With (?:best|kind)|Thanks (?:and|&)) (?:[Rr]egards|[Ww]ishes)"
    "|Regards|Best|Cheers|Thanks|Many [Tt]hanks|Thank [Yy]ou|Sincerely(?: yours)?|All the best"
    "|Yours(?: sincerely| faithfully| truly)?|Mit freundlichen Grü(?:ß|ss)en|Cordialement"
    "|(?:Viele|Beste|Liebe|Freundliche) Grü(?:ß|ss)e|Bien cordialement|Saludos(?: cordiales)?"
    "|Un saludo|Atentamente|Atenciosamente|Cordiali saluti|Met vriendelijke groet(?:en)?"
    "|Med vänlig hälsning|Med venlig hilsen|Pozdrawiam|С уважением"
)
_APP = (
    "Sent (?:from (?:my |Mail for|Outlook|Yahoo|Proton|Samsung)|with Proton|via )|Get Outlook for "
    "|Von meinem |Envoyé (?:de|depuis) mon |Enviado d(?:esde|o) m|Inviato da |Verzonden vanaf "
)
_NOTICE = (
    r"(?:CONFIDENTIALITY|Confidentiality|DISCLAIMER|Disclaimer|LEGAL|Legal|PRIVILEGED)"
    r"(?i:(?: notice| note| statement| disclaimer| warning| (?:and|&) confidential)?[ *]*+[:\r\n])"
    r"|(?:Please consider the environment|If you (?:are not the (?:intended|named)|have received"
    r" this (?:e-?mail|message|communication) in error))"
    r"|(?=This |THIS |The (?:info|content)|THE (?:INFO|CONTENT)|NOTICE|Notice|IMPORTANT|Important"
    r"|Diese |Ce |Este |Esta |Quest[oa] |Dit )"
    r"(?i:.{0,60}?(?:e-?mail|message|communication|transmission|nachricht|courriel|mensa[jg]e"
    r"|correo|messaggio|bericht)(?s:.{0,200}?)"
    r"(?:confiden[tc]i[ae]l|privileged|intended (?:only|solely)|vertraulich|riservat"
    r"|vertrouwelijk))"
)
# The look ahead passes over most lines at once.
_LANDMARK = re.compile(
    r"\n[ \t]{0,8}+(?![a-z\r\n<(\"])(?:"
    r"(?P<marked>>.*+(?:\n[ \t]{0,8}+>.*+)*+)"
    rf"|(?P<marked_signature>{SIGNATURE_MARK}.*+(?:\n{SIGNATURE_MARK}.*+)*+)"
    rf"|(?=[-#BADI])(?P<forward>[-# ]{{0,40}}+(?i:{_FORWARDED}).{{0,200}}+)"
    rf"|(?P<thread>[-#]{{2,40}}+ ?(?i:{_ORIGINAL}) ?[-#]{{2}}"
    rf"|(?:_{{10,}}+\s{{1,9}}+)?\*?(?:{_FROM}) ?[:：].{{1,300}}+\n(?:.{{0,200}}+\n)??"
    rf"[ \t*]{{0,9}}+(?i:{_NEXT_HEADER}) ?[:：]"
    r"|(?:-{3,5} )?(?:On|Am|Le|El|Em|Il|Op|Den|W dniu|在|\d{4}) ?(?=.{0,200}?(?:\d|@|day\b))"
    rf"(?:.{{0,200}}+\n)??.{{0,200}}?(?:{_WROTE})(?:.{{0,200}}[:：]| -{{3,5}}){_END})"
    rf"|(?P<signature>(?:--|—|_{{2,3}}){_END}|(?:{_APP}).{{0,50}}+{_END}|[* ]{{0,9}}+(?:{_NOTICE})"
    rf"|(?:{_CLOSING})[,.!]?\s*?\n\s*+(?![a-z])(?:[^\s?!]++ ?){{1,6}}+(?<!\w\w\w\.){_END})"
    ")"
)
_QUOTE_MARKS = re.compile(r"(?<=\n)[ \t]{0,8}+>[> ]*+")
_MARKED_NEXT = re.compile(r".*+\s*+>")
_ATTRIBUTION = re.compile(rf"(?:{_WROTE}|said|@).{{0,120}}[:：]\s*+\Z")
_DATED = re.compile(r"\s*+(?:On|Am|Le|El|Em|Il|Op|Den) .*\d")
_IS_FORWARD = re.compile(_FORWARDED, re.IGNORECASE)
_FORWARD_SUBJECT = re.compile(
    r"[\s\[]*+(?:fwd?|wg|tr|rv|enc|doorst|vb|vl|pd|转发|轉寄|転送|전달) ?[:：]", re.IGNORECASE
)
_WORD = re.compile(r"[^\W\d_]+")
_STOCK_WORDS = frozenset(
    re.findall(
        r"\w+",
        "hi hello dear all team fyi please pls see look at read check the this below attached "
        "message for your information thank thanks you regards best kind cheers",
    )
)


class Pieces(NamedTuple):
    new: str
    quoted: str = ""
    signature: str = ""


_NEW, _QUOTED, _SIGNATURE = range(3)


def is_forward(subject: str) -> bool:
    return bool(_FORWARD_SUBJECT.match(subject))


def split(text: str, forwarded: bool = False) -> Pieces:
    """A forwarded message counts as new, and so does all of a text that says nothing of its own.

    Nor is anything set apart from a long new text, unless it is twice as long. It cannot drown
    that text, and lists and correspondents are known by their footers and signatures.

    `forwarded`: the subject says that the first message which the text holds was forwarded.
    """
    most_new = max(_SHORT, len(text) // 3)
    lines = "\n" + text[:_SEARCHED]
    if not (first := _LANDMARK.search(lines, 0, most_new + _LONGEST_LANDMARK)):
        return Pieces(text)
    starts = _starts(lines, first.start(), forwarded)
    lines += text[_SEARCHED:]
    pieces: tuple[list[str], ...] = ([], [], [])
    ends = [start for start, _ in starts[1:]] + [len(lines)]
    for (start, kind), end in zip(starts, ends, strict=True):
        is_too_long = kind == _SIGNATURE and end - start > _LONGEST_SIGNATURE
        pieces[_NEW if is_too_long else kind].append(lines[start:end])
    new, quoted, signature = ["".join(piece).strip() for piece in pieces]
    if len(new) > most_new:
        return Pieces(text)
    if _says_something(new):
        return Pieces(new, quoted, signature)
    if _says_something(quoted):  # without the marks, which a model has seen only in good mail
        return Pieces(_QUOTE_MARKS.sub("", f"{new}\n{quoted}"), "", signature)
    return Pieces(text)


def _starts(lines: str, at: int, forwarded: bool) -> list[tuple[int, int]]:
    """Where each stretch starts, and its kind. There is no landmark before `at`."""
    starts = [(0, _NEW)]
    forward_reaches = len(lines) if forwarded else -1
    while found := _LANDMARK.search(lines, at):
        (start, at), landmark = found.span(), found.lastgroup
        if landmark == "forward":
            starts.append((start, _NEW))
            forward_reaches = at + _FORWARDED_WITHIN
        elif landmark == "signature":
            if starts[-1][1] == _NEW:
                starts.append((start, _SIGNATURE))
        elif landmark == "marked_signature":
            starts += (start, _SIGNATURE), (at, starts[-1][1])
        elif start <= forward_reaches or _IS_FORWARD.search(lines, start, min(at, start + 60)):
            starts.append((start, _NEW))
            is_rule = landmark == "thread" and found[0].endswith(("--", "##"))
            forward_reaches = at + _FORWARDED_WITHIN if is_rule else -1  # its From line follows
        elif landmark == "marked":  # answers may follow, and stand between the quotes
            start = _with_attribution(lines, starts[-1][0], start)
            starts += (start, _QUOTED), (at, _NEW)
        else:
            starts.append((start, _QUOTED))
            if not _MARKED_NEXT.match(lines, at):  # nothing tells where such a quote ends
                break
    return starts


def _with_attribution(lines: str, earliest: int, start: int) -> int:
    """Where a quote starts if the "Ann wrote:" before it belongs to it. That may take two lines."""
    first = max(earliest, start - 400)
    before = lines[first:start].rstrip()
    if not before.endswith((":", "：")):
        return start
    line = max(before.rfind("\n"), 0)
    if not _ATTRIBUTION.search(before, line):
        return start
    previous = max(before.rfind("\n", 0, line), 0)
    return first + (previous if _DATED.match(before, previous, line) else line)


def _says_something(text: str) -> bool:
    """More than a greeting, "FYI" or "see below"."""
    if len(text) > 120:
        return True
    words = [word for word in _WORD.findall(text.lower()) if word not in _STOCK_WORDS]
    return len("".join(words).encode()) >= _FEWEST_LETTERS
