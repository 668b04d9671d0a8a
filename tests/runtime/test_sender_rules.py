"""Who sent a message, through the worker."""

import json
from contextlib import closing

import pytest

from streamnb.config.senders import SenderSettings
from streamnb.decoding import input_of
from streamnb.models import senders
from streamnb.runtime.correspondents import sent_events
from tests.harness import Harness
from tests.serve.mail import message

BANK = "Northbank <alerts@northbank.example>"


def mail(kind, number, sender, outcome="pass", headers=""):
    """`outcome` is that of DMARC, or None where the server does not check."""
    checked = f"Authentication-Results: mx.example.org; dmarc={outcome}\n" if outcome else ""
    rest = message(kind, number).decode().partition("\n")[2]
    return f"{checked}{headers}From: {sender}\n{rest}"


def lessons(outcome="pass"):
    for number in range(1, 25):
        yield {"mail": mail("spam", -number, f"a@{number}.example", outcome), "label": "spam"}
        yield {"mail": mail("ham", -number, "Bo <bo@gmail.com>", outcome), "label": "ham"}
        yield {"mail": mail("Bücher", -number, BANK, outcome), "label": "ham", "source": "ann"}


@pytest.fixture
def site(tmp_path):
    lists = SenderSettings(keep=["*@good.example"], junk=["*@bad.example", "offers@good.example"])
    with closing(Harness(tmp_path, senders=lists)) as site:
        site.send(*lessons())
        yield site


def verdict(site, raw, **fields):
    prediction = site.ask(mail=raw, **fields)
    return prediction["label"], prediction["status"], prediction.get("rule")


COPIES = [
    (BANK, "fail", "forged"),
    (BANK, "none", "forged"),
    (BANK, None, "look_alike"),
    ("Northbank <alerts@other.example>", "pass", "look_alike"),
    ("North Bаnk <alerts@north.example>", "pass", "look_alike"),
    ('"alerts@northbank.example" <a@other.example>', "pass", "look_alike"),
    ("Bo <bo2@gmail.com>", "pass", "look_alike"),
]


def test_a_copy_is_never_surely_good_and_teaching_it_does_not_junk_the_real_sender(site):
    for number, (sender, outcome, rule) in enumerate(COPIES):
        assert verdict(site, mail("Bücher", number, sender, outcome)) == ("ham", "unsure", rule)
    other_office = "Northbank <cards@mail.northbank.example>"
    assert verdict(site, mail("Bücher", 10, other_office)) == ("ham", "ok", None)
    site.send(*({"mail": mail("Bücher", n, BANK, "fail"), "label": "spam"} for n in range(20, 40)))
    site.restart(snapshot=True)
    assert verdict(site, mail("Bücher", 50, BANK, "fail")) == ("spam", "ok", "forged")
    assert verdict(site, mail("Bücher", 51, BANK))[:2] == ("ham", "ok")


def test_a_known_sender_is_vouched_for_until_it_has_sent_spam(site):
    assert verdict(site, mail("spam", 1, BANK)) == ("ham", "ok", "known_sender")
    site.send({"id": "hacked", "mail": mail("spam", 2, BANK), "label": "spam"})
    assert verdict(site, mail("spam", 3, BANK)) == ("spam", "ok", None)
    site.send({"id": "hacked", "forget": True})
    assert verdict(site, mail("spam", 4, BANK))[2] == "known_sender"
    site.command("undo", source="ann")
    assert verdict(site, mail("spam", 5, BANK))[2] is None


def test_without_any_checks_an_imitated_sender_is_still_not_junked(tmp_path):
    with closing(Harness(tmp_path)) as site:
        copy = "Northbank <alerts@other.example>"
        site.send(*lessons(None))
        assert verdict(site, mail("Bücher", 1, copy, None)) == ("ham", "unsure", "look_alike")
        site.send(*({"mail": mail("Bücher", n, copy, None), "label": "spam"} for n in range(20)))
        assert verdict(site, mail("Bücher", 30, BANK, None))[:2] == ("ham", "ok")


def test_a_good_mailing_list_may_break_dmarc(site):
    def post(number):
        headers = "Authentication-Results: mx.example.org; spf=pass smtp.mailfrom=lists.example\n"
        return mail("ham", number, BANK, "fail", headers + "List-Id: <talk.lists.example>\n")

    assert verdict(site, post(1), label="ham")[1:] == ("unsure", "forged")
    assert verdict(site, post(2)) == ("ham", "ok", None)


def test_the_lists_keep_and_junk_and_a_persons_label_beats_them(site):
    assert verdict(site, mail("spam", 1, "A@good.example")) == ("ham", "ok", "senders.keep")
    assert verdict(site, mail("spam", 2, "a@good.example", "fail")) == ("spam", "ok", "forged")
    junked = mail("ham", 1, "offers@good.example")
    assert verdict(site, junked) == ("spam", "ok", "senders.junk")
    assert verdict(site, junked, model="untrained") == ("spam", "ok", "senders.junk")
    site.send({"mail": junked, "label": "ham"})
    assert (site.ask(mail=junked)["known_label"], verdict(site, junked)[2]) == ("ham", None)
    with pytest.raises(ValueError, match="whole domain"):
        SenderSettings(keep=["bank.example"])


def sent(header):
    events = sent_events(f"From: me@example.org\n{header}\n".encode(), "default", "me")
    return [json.loads(input_of(event)) for event in events]


def test_replies_and_correspondents_are_kept_from_then_on_until_they_are_erased(site):
    offer = {"mail": mail("spam", 1, "Desk@hotel.example")}
    enquiry = sent('To: "Desk, The" <desk@hotel.example>, me@example.org\nMessage-ID: <1@me>\n')
    before, *_, after = site.send(offer, *enquiry, offer)
    assert (before["label"], after["label"], after["rule"]) == ("spam", "ham", "correspondent")
    site.restart()
    reply = mail("spam", 2, "a@b.example", headers="References: <0@x>\n <1@me>\n")
    assert verdict(site, reply) == ("ham", "ok", "reply")
    assert verdict(site, mail("spam", 3, "desk@hotel.example", "fail"))[0] == "spam"
    assert verdict(site, mail("spam", 4, "me@example.org"))[0] == "spam"
    assert sent("To: a@b.example\nAuto-Submitted: auto-replied\n") == []
    site.command("undo", source="me")
    assert verdict(site, reply)[0] == "spam"


def test_a_flood_of_senders_pushes_no_good_one_out(site, monkeypatch):
    monkeypatch.setattr(senders, "MOST_KEYS", 100)
    site.send(*({"mail": mail("spam", n, f"b@{n}.example"), "label": "spam"} for n in range(200)))
    assert len(site.worker.fold.models["default"].model.dump()[1]["senders"]) <= 100
    assert verdict(site, mail("Bücher", 1, "Northbank <a@other.example>"))[2] == "look_alike"
