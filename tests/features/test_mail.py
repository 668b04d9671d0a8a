import base64
import json
import re

import pytest

from streamnb.events import Event
from streamnb.features.extract import Style, extract, terms
from streamnb.features.mail import FIELD_CHARACTERS, read_mail
from streamnb.packing import fields_of, header_of
from tests.support import shared

CLASSIC = Style(once=False, pairs=False)
PLAIN = b"From: Sales <sales@shop.example>\nSubject: Hello\n\nBig news"


def read(raw, key="mail_base64"):
    """The words of each field."""
    event = Event(**{key: raw})
    names = [field.name for field in fields_of(header_of(extract([event], [CLASSIC])[0]))]
    spelled = zip(names, terms(event, CLASSIC), strict=True)
    return {name: [word for _, word in own] for name, own in spelled}


def test_headers_are_decoded_and_tagged_with_their_name():
    found = read(
        b"Subject: =?euc-kr?B?vsiz5w==?= now\nFrom: =?utf-8?Q?Caf=C3=A9?= <a@b.example>\n\n"
    )
    assert found["subject"] == ["안녕", "now"]
    assert "from: café" in found["sender"]


def b64(data):
    return base64.b64encode(data).decode()


SPOKEN = {
    **dict.fromkeys(["ks_c_5601-1987 cp949", "cp949 cp949", "x-windows-949 cp949"], "똠방"),
    **dict.fromkeys(["GB2312 gbk", "cp936 gbk", "HZ-GB-2312 hz", "ms950 cp950"], "你好"),
    **dict.fromkeys(["cp932 cp932", "x-sjis cp932", "iso-2022-jp iso2022_jp"], "日本"),
    **dict.fromkeys(["koi8-r koi8-r", "UTF-7 utf-7", "cp866 cp866", "win-1251 cp1251"], "привет"),
    "ISO-2022-KR iso2022_kr": "안녕",
    "unicode-1-1-utf-7 utf-7": "café",
    "ibm850 cp850": "café",
}


@pytest.mark.parametrize("names", SPOKEN)
def test_a_declared_charset_is_read_wherever_it_is_declared(names):
    (charset, codec), word = names.split(), SPOKEN[names]
    data, head = word.encode(codec), f'Content-Type: text/plain; charset="{charset}"\n\n'
    assert read(head.encode() + data)["body"] == [word]
    assert read(head + word, key="mail")["body"] == [word]  # as text it is decoded already
    meta = f"Content-Type: text/html\n\n<META charset='{charset}'>"
    assert read(meta.encode() + data)["body"] == [word]
    assert read(f"Subject: =?{charset}?b?{b64(data)}?=".encode())["subject"] == [word]
    if not data.isascii():
        assert read(b"Subject: %b\n%b" % (data, head.encode()))["subject"] == [word]
    assert read(f"Subject: {word}\n{head}".encode())["subject"] == [word]


@pytest.mark.parametrize("declared", ["", "; charset=us-ascii", "; charset=unknown-8bit"])
@pytest.mark.parametrize(
    ("text", "codec"),
    [("优惠发票欢迎来电咨询", "gbk"), ("дешевые кредиты", "cp1251"), ("naïve café", "utf-8")],
)
def test_undeclared_text_is_read(text, codec, declared):
    raw = f"Subject: {text}\nContent-Type: text/plain{declared}\n\n{text}".encode(codec)
    assert read_mail(raw)[0] == read_mail(raw)[5] == text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("=?utf-8?B?0LTQsA?= =?utf-8?B?0YI?=", "дат"),
        ("[a]=?UTF-8?q?caf=C3=A9?=!", "[a]café!"),
        ("=?utf-8?q?caf=C3?=\r\n\t=?UTF-8?B?qQ==?= x", "café x"),
        ("=?latin1?q?=E9_?= =?koi8-r*ru?q?=C4=C1?=", "é да"),
        ("=?iso-2022-jp?b?GyRCRnwbKEI=?= =?iso-2022-jp?b?GyRCS1wbKEI=?=", "日本"),
        ("=?utf-8?q?a=0Ab?= =?no?x?word?=", "a b =?no?x?word?="),
    ],
)
def test_encoded_words_are_read_as_mail_programs_read_them(value, text):
    assert read_mail(f"Subject: {value}\n\n".encode())[0] == text


def mixed(*parts, kind="mixed"):
    head = f'Content-Type: multipart/{kind}; boundary="{kind}"\n\n'
    return head + "".join(f"--{kind}\n{part}\n" for part in parts) + f"--{kind}--\n"


WORDS, HTML = "\nclaim your voucher", "Content-Type: text/html\n\n"
FILLER = "the committee discussed hedges " * 1000
BEHIND = {
    "a style block": f"{HTML}<style>{'.a { width: 1px }' * 9000}</style>{WORDS}",
    "a script": f"{HTML}<script>{'if (a<b) go();' * 9000}</script>{WORDS}",
    "a comment": f"{HTML}<!-- <p>{FILLER}</p> -->{WORDS}",
    "hidden filler": f"{HTML}<div hidden><p>{FILLER}</p></div>{WORDS}",
    "entities": HTML + "&#847;&zwnj;&nbsp;<br>" * 9000 + WORDS,
    "blanks": "To: a\n\n" + " \n" * 200_000 + WORDS,
    "signs and blank letters": "\nHi" + ".\u2800\u3164\u200b\n" * 9000 + WORDS,
    "a picture": f"{HTML}<img src='data:image/png;base64,{'A' * 10**6}'>{WORDS}",
    "an attachment": mixed("Content-Type: application/pdf\n\n" + "AAAA\n" * 10**6, WORDS),
    "attached text": mixed(*["Content-Disposition: attachment\n\n" + FILLER * 90] * 3, WORDS),
    "a decoy": mixed("\n" + FILLER, HTML + WORDS, kind="alternative"),
    "encoding": mixed(
        "Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
        + b64(mixed(WORDS, kind="related").encode())
    ),
}


@pytest.mark.parametrize("name", BEHIND)
def test_the_words_are_found_behind(name):
    assert read(BEHIND[name].encode())["body"][-3:] == WORDS.split()


def test_hidden_text_is_a_field_that_other_mail_does_not_have():
    found = read(f"{HTML}<p style='display: none'>hedges</p>{WORDS}".encode())
    assert (found["hidden"], found["body"]) == (["hedges"], WORDS.split())
    assert "hidden" not in read(f"{HTML}<title> </title>{WORDS}".encode())


def test_signatures_leave_room_for_the_other_headers():
    signature = "b=" + "\n\t".join(["Ab0+/" * 14] * 12)
    head = "".join(f"{name}: {signature}\n" for name in ["ARC-Seal", "DKIM-Signature"] * 9)
    raw = f"{head}List-Id: <news.shop.example>\nX-Mailer: Bulk\n\n".encode()
    assert {"list-id: shop", "x-mailer: bulk"} <= set(read(raw)["headers"])
    assert len(read_mail(raw)[4]) <= FIELD_CHARACTERS


def test_the_cases_from_bug_reports_are_read():
    folder = shared("cases/mail")
    for name, fields in json.loads((folder / "expected.json").read_bytes()).items():
        for field, text in fields.items():
            words = [word for _, word in terms(Event(text=text), CLASSIC)[0]]
            assert read((folder / name).read_bytes())[field][-len(words) :] == words, name


def test_html_is_split_into_words_markup_and_addresses():
    found = read(
        b"Content-Type: text/html\n\n"
        b'<font color=red>Caf&eacute;</font> <a href="http://pills.example/buy">here</a>'
    )
    assert found["body"] == ["café", "here"]
    assert "font" in found["markup"] and any("pills" in part for part in found["urls"])


def test_mail_with_only_an_attachment_has_its_name_and_type():
    found = read(
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: application/pdf\n"
        b'Content-Disposition: attachment; filename="Invoice.pdf"\n\n%PDF\n--b--\n'
    )
    assert {"attachment: invoice", "part: pdf"} <= set(found["headers"]) and not found["body"]


def test_a_file_name_may_come_in_pieces_with_a_charset():
    raw = b"Content-Disposition: inline; filename*1*=%E9.pdf;\n filename*0*=latin1'fr'caf\n\n"
    assert "attachment: café" in read(raw)["headers"]


@pytest.mark.parametrize(
    "before",
    [
        b"X-Spam-Flag: YES\nX-SPAM-Status: Yes,\n score=9\n",
        b"X-Bogosity: Spam\nX-Rspamd-Score: 9\nX-Streamnb-Class: spam\n",
        b"X-Virus-Scanned: yes\nX-My-MailScanner: clean\nX-Junkmail: no\nDate: today\n",
        b"X-Gmail-Labels: Spam\nStatus: RO\n",
        b"From sales@shop.example  Mon Jun 25 13:11:28 2001\n",
        b"\xef\xbb\xbf",
    ],
)
def test_verdicts_and_the_marks_of_a_mailbox_are_never_features(before):
    assert read(before + PLAIN) == read(PLAIN)


def test_base64_with_a_footer_after_it_is_read():
    found = read(b"Content-Transfer-Encoding: base64\n\naGVsbG8g\nd29ybGQh\n-- \nThe list")
    assert found["body"] == ["hello", "world"]


WORST = {
    "nested multiparts": b"".join(
        b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(15_000)
    ),
    "nested messages": b"Content-Type: message/rfc822\n\n" * 35_000,
    "unfinished encoded words": b"X-A: " + b"=?a?" * 250_000 + b"\n\n",
    "those in an encoded message": b"Content-Type: message/rfc822\n"
    b"Content-Transfer-Encoding: base64\n\n" + base64.b64encode(b"Subject:" + b" =?a" * 450_000),
    "nesting in an encoded message": b"Content-Type: message/rfc822\n"
    b"Content-Transfer-Encoding: base64\n\n"
    + base64.b64encode(b"Content-Type: message/rfc822\n\n" * 35_000),
    "unclosed tags": b"Content-Type: text/html\n\n" + b"<a <b><i>" * 100_000,
    "a huge entity": b"Content-Type: text/html\n\n&#" + b"9" * 5000 + b";",
    "many headers": b"".join(b"X-%d: a\n" % n for n in range(100_000)),
    "text that ends in a meta tag": b"\n<meta",
    "broken base64": b"Content-Transfer-Encoding: base64\n\n!!!",
    "a multipart without parts": b"Content-Type: multipart/mixed; boundary=b\n\nwords",
}


@pytest.mark.parametrize("name", WORST)
def test_the_worst_mail_is_read_as_far_as_it_can_be(name):
    assert read(b"Subject: still read\n" + WORST[name])["subject"] == ["still", "read"]


def test_every_sample_gets_a_prediction(start):
    files = sorted(shared("mime").rglob("*.eml"))
    events = [{"mail_base64": base64.b64encode(file.read_bytes()).decode()} for file in files]
    answers = start().send({"mail": "Subject: a\n\nb", "label": "a"}, *events)
    assert len(files) > 100 and [answer["label"] for answer in answers[1:]] == ["a"] * len(files)


def expected_texts(message):
    for part in message["parts"]:
        body = {} if part["is_encoding_problem"] else part["body"]
        yield from [body["Text"]] if "Text" in body else []
        yield from [re.sub("<[^>]*>|&#?\\w+;", " ", body["Html"])] if "Html" in body else []
        yield from expected_texts(body["Message"]) if "Message" in body else []
        yield from (h["value"]["Text"] for h in part["headers"] if h["name"] == "subject")


def test_the_words_that_a_sample_is_known_to_hold_are_among_its_tokens():
    lacking = {}
    for file in sorted(shared("mime").glob("mail-parser/eml/*/*.eml")):
        text = " ".join(expected_texts(json.loads(file.with_suffix(".json").read_bytes())))
        expected = {word for _, word in terms(Event(text=text), CLASSIC)[0]}
        found = read(file.read_bytes())
        if lost := expected - {word.split(": ")[-1] for own in found.values() for word in own}:
            lacking[f"{file.parent.name}/{file.name}"] = sorted(lost)
    assert lacking == {}


def test_an_event_has_the_same_features_whatever_it_is_read_with():
    kinds = [
        Event(mail="Subject: Fwd: one\n\nSee this.\n\n> What was said\n> before it\n"),
        Event(text="a short text"),
        Event(mail_base64=b"Content-Type: text/html\n\n<p>Go to http://a.example</p><b hidden>x"),
        Event(features={"a": 1.0}),
        Event(mail_base64=b""),
        Event(text={"subject": "two", "body": "My own answer is here.\n\n> And a quote\n"}),
        Event(mail_base64=PLAIN + b" long" * 30_000),
    ]
    events = [*kinds * 5, *kinds[:3] * 40]
    styles = [Style(once=True, pairs=at % 4 > 0) for at in range(len(events))]
    alone = [extract([event], [style])[0] for event, style in zip(events, styles, strict=True)]
    assert extract(events, styles) == alone
