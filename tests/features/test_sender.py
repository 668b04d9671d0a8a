import pytest

from streamnb.features.addresses import organisation
from streamnb.features.mail import FIELDS, read_mail
from streamnb.features.sender import identity_of, read_sender
from streamnb.readings import Proof

FROM = "From: Bank <alerts@mail.bank.co.uk>\n\n"
BORDER = (
    "Received: from out.example (out.example [198.51.100.1])\n\tby mx1.example.com with ESMTP\n"
)
INSIDE = "Received: from mx1.example.com ([10.0.0.1]) by imap.example.net with LMTP\n"
EARLIER = "Received: from a.example ([198.51.100.2]) by out.example\n"
MICROSOFT = "Received: from a.prod.outlook.com (2603:10b6::1) by b.outlook.office365.com\n"
PASS, FAIL = (f"dmarc={outcome} header.from=bank.co.uk" for outcome in ("pass", "fail"))


def results(text, server="mx.example.com; "):
    return f"Authentication-Results: {server}{text}\n"


@pytest.mark.parametrize(
    ("header", "proof"),
    [
        (results(PASS) + BORDER, Proof.PROVEN),
        (INSIDE + results(FAIL, "hub; ") + BORDER, Proof.FAILED),
        (BORDER + results(PASS) + EARLIER + results(FAIL, "out.example; "), Proof.PROVEN),
        (MICROSOFT + results(f"spf=none (sender IP is 1.2.3.4);{FAIL}", "") + BORDER, Proof.FAILED),
        (results("spf=none") + results("dkim=pass header.i=@bank.co.uk") + BORDER, Proof.PROVEN),
        (results("spf=pass smtp.mailfrom=a@other.co.uk") + BORDER, Proof.UNPROVEN),
        (results("spf=fail smtp.mailfrom=bank.co.uk") + BORDER, Proof.FAILED),
        (results(f"dkim=pass header.d=l.example; {FAIL}") + "List-Id: <a.l>\n", Proof.RELAYED),
        # What a forger can write:
        (results(FAIL) + BORDER + results(PASS), Proof.FAILED),
        (results(FAIL) + BORDER + "Received: Received: from a.example\n", Proof.FAILED),
        (BORDER + results("spf=none") + results(PASS), Proof.UNPROVEN),
        (BORDER + results(PASS, "out.example; "), Proof.UNCHECKED),
        (BORDER + EARLIER + results(PASS), Proof.UNCHECKED),
        (
            BORDER.replace("from out.example", "from [127.0.0.1]") + results(PASS, ""),
            Proof.UNCHECKED,
        ),
        (BORDER + "ARC-" + results(PASS), Proof.UNCHECKED),
        (results(f'arc=none (a; {PASS}) smtp.helo="b; {PASS}"; {FAIL}'), Proof.FAILED),
    ],
)
def test_only_the_receiving_servers_results_count(header, proof):
    assert read_sender((header + FROM).encode()).proof is proof


def test_the_results_are_words_however_long_the_header_is_and_hearsay_is_none():
    filler = "".join(f"X-Note-{n}: {'word ' * 20}\n" for n in range(300))
    raw = BORDER + results(f"spf=none ({'a ' * 100}); {FAIL}") + filler + EARLIER
    assert "dmarc:fail" in read_mail((raw + FROM).encode())[FIELDS.index("sender")]
    assert read_mail((raw + results(PASS) + FROM).encode()) == read_mail((raw + FROM).encode())


@pytest.mark.parametrize(
    "value",
    [
        '"Lee, Ann" <Ann@One.example>',
        "ann@one.example (ANN LEE)",
        "=?utf-8?q?Ann_L=D0=B5e?= <ann@one.example>",
        '"Ann" Lee <ann@one.example>',
    ],
)
def test_a_name_is_the_same_however_it_is_spelled(value):
    plain = read_sender(b"From: Ann Lee <ann@one.example>\n\n")
    assert identity_of(read_sender(f"From: {value}\n\n".encode())) == identity_of(plain)


@pytest.mark.parametrize("name", ['"<ann@one.example>"', "=?utf-8?q?=3Cann=40one.example=3E?="])
def test_an_address_in_the_name_is_no_address(name):
    assert read_sender(f"From: {name} <x@evil.example>\n\n".encode()).address == "x@evil.example"


@pytest.mark.parametrize("domain", ["bank.co.uk", "bank.公司.cn", "bank.xn--55qx5d.cn"])
def test_a_public_suffix_is_known_in_each_spelling(domain):
    assert organisation(f"ann@mail.{domain}") == domain
