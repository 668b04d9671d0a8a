import base64
import random

import pytest

from streamnb.events import Event
from streamnb.features import phrases
from streamnb.features.extract import Style, extract, terms
from streamnb.features.quotes import split
from streamnb.packing import fields_of, header_of
from tests.models.driving import Driven

ADAPTIVE = Style(once=True, pairs=True)
NEW, OLD = "The parcel has not arrived", "We will refund the invoice"
HEADERS = "From: Desk <desk@example.com>\nSent: Monday, 3 March\nTo: Kim\nSubject: Hello\n\n"
THREADS = [
    f"On Mon, 3 Mar 2025 at 10:00, Desk <desk@example.com> wrote:\n> {OLD}\n>\n>> Hello",
    f"On Mon, 3 Mar 2025 at 10:00, The Desk <\ndesk@example.com> wrote:\n\n> {OLD}",
    f"On Mar 3, 2025, at 10:00, Desk wrote:\n\n{OLD}",
    f"Am 03.03.25 um 10:00 schrieb Desk:\n> {OLD}",
    f"Le 3 mars 2025 à 10:00, Desk a écrit :\n{OLD}",
    f"Desk <desk@example.com> 于2025年3月3日写道：\n> {OLD}",
    f"---- On Mon, 03 Mar 2025 Desk wrote ----\n{OLD}",
    f"-----Original Message-----\n{HEADERS}{OLD}",
    f"{'_' * 32}\n{HEADERS}{OLD}",
    f"{HEADERS}{OLD}",
    f"Von: Desk\nGesendet: Montag\nAn: Kim\n\n{OLD}",
    f"##- Please type your reply above this line -##\n{OLD}",
    f"  > {OLD}",
]
SIGNATURES = [
    "-- \nKim Roe, invoice department",
    "Kind regards,\n\nKim Roe\ninvoice department",
    "Sent from my iPhone invoice",
    "This e-mail and any attachments are\nconfidential, as is the invoice.",
    "CONFIDENTIALITY NOTICE: tell nobody of the invoice.",
    "Diese E-Mail enthält vertrauliche Informationen, invoice.",
]


def words(**content):
    event = Event(**content)
    names = [field.name for field in fields_of(header_of(extract([event], [ADAPTIVE])[0]))]
    spelled = zip(names, terms(event, ADAPTIVE), strict=True)
    return {name: {word for _, word in found} - {"(length)"} for name, found in spelled}


def ways(text):
    yield "text", words(text=text)
    yield "note", words(text={"note": text, "title": "Hello"})
    yield "body", words(mail="Subject: Re: Hello\r\n\r\n" + text.replace("\n", "\r\n"))


@pytest.mark.parametrize("below", THREADS + SIGNATURES)
def test_a_thread_or_a_signature_is_a_field_of_its_own(below):
    suffix = " (quoted)" if below in THREADS else " (signature)"
    for name, found in ways(f"{NEW}\n\n{below}\n"):
        assert found[name] == set(NEW.lower().split())
        assert "invoice" in found[name + suffix]


@pytest.mark.parametrize(
    ("markup", "field"),
    [
        (f'<div>On Monday Desk wrote:</div><blockquote class="gmail_quote">{OLD}</blockquote>', 0),
        (f"<blockquote type=cite><p>Hello</p><p>{OLD}</p></blockquote>", 0),
        (f"<hr><div id=divRplyFwdMsg><b>From:</b> Desk<br><b>Sent:</b> Monday</div><p>{OLD}", 0),
        (f'<div class="yahoo_quoted"><div>{OLD}</div></div>', 0),
        (f'<div class="gmail_signature"><div>Kim</div> <div>{OLD}</div></div>', 1),
    ],
)
def test_so_they_are_in_html(markup, field):
    found = words(mail=f"Content-Type: text/html\n\n<div>{NEW}</div>\n{markup}")
    assert found["body"] == set(NEW.lower().split())
    assert "invoice" in found[("body (quoted)", "body (signature)")[field]]


def test_answers_below_and_between_quotes_are_new():
    text = f"Desk wrote:\n> {OLD}\nThe parcel\n> {OLD}\nhas not arrived\n-- \nKim"
    new, _, signature = split(text)
    assert (new.split(), signature) == (NEW.split(), "-- \nKim")


@pytest.mark.parametrize(
    "text",
    [
        f"Can you take this one?\n\n---------- Forwarded message ---------\n{HEADERS}{OLD}",
        f"Can you take this one?\n\nBegin forwarded message:\n\n> From: Desk\n>\n> {OLD}",
        f"Can you take this one?\n-- \nKim\n\n-------- Weitergeleitete Nachricht --------\n{OLD}",
        f"Hi team, FYI, see below.\n\n-----Original Message-----\n{HEADERS}{OLD}",
        f"> {OLD}\n> and more",
        f"-- \n{OLD}",
        f"{NEW}\nThanks!\n{OLD} next week, you said.",
        f"{NEW}\nOn Monday your driver said:\nthe invoice is lost",
        f"{NEW}\nThis message keeps coming up: no invoice",
    ],
)
def test_what_is_forwarded_or_is_all_there_is_stays_the_text(text):
    for name, found in ways(text):
        assert "invoice" in found[name]


def test_outlooks_forward_is_told_from_its_reply_by_the_subject():
    body = f"\n\nCan you take this one?\n-----Original Message-----\n{HEADERS}{NEW}\n\n{THREADS[0]}"
    assert "parcel" not in words(mail="Subject: RE: Hello" + body)["body"]
    assert {"parcel", "invoice"} & words(mail="Subject: FW: Hello" + body)["body"] == {"parcel"}


@pytest.mark.parametrize("wrap", [base64.b64encode, base64.encodebytes])
@pytest.mark.parametrize("before", ["", "data:image/png;base64,"])
@pytest.mark.parametrize("size", [600, 300_000])
def test_a_pasted_picture_is_passed_over(wrap, before, size):
    picture = before + wrap(random.Random(1).randbytes(size)).decode()
    for name, found in ways(f"{picture}\n{NEW}"):
        assert found[name] == set(NEW.lower().split())


def test_a_quote_says_little_about_a_ticket_and_hides_no_spam():
    chance = random.Random(1)
    topics = {
        "spam": "winner prize casino bonus pills cheap lottery jackpot",
        "billing": "invoice refund charge card receipt amount payment price",
        "shipping": "parcel courier tracking address damaged package depot driver",
    }

    def text(topic, length):
        return " ".join(chance.choices(topics[topic].split(), k=length))

    model = Driven()
    model.teach([({"text": text(topic, 6)}, topic) for _ in range(40) for topic in topics])
    ticket, hidden = model.ask(
        {"text": f"{text('shipping', 4)}\n> {text('billing', 40)}"},
        {"text": f"Hello my old friend\n> {text('spam', 40)}"},
    )
    assert ticket["shipping"] > 0.9
    assert hidden["spam"] > 0.9


@pytest.mark.parametrize("phrase", phrases.CLOSINGS + phrases.APPS + phrases.NOTICE_HEADINGS)
def test_every_listed_phrase_is_found(phrase):
    assert split(f"{NEW}\n{phrase[0].upper()}{phrase[1:]}\nKim Roe")[0] == NEW
