"""What each user of a real Dovecot gets, with the shipped configuration."""

import imaplib
import os
import re
import shlex
import smtplib
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.serve.mail import headers_of, message, spamc
from tests.serve.mail_servers import dovecot, installed
from tests.serve.test_mail_servers import FAILED, SETTINGS, postfix_filter
from tests.server import serving
from tests.support import COMMAND, ROOT, environment, wait_for
from tests.test_docs import blocks

SENDERS = {"senders__keep": '["*@bank.example"]', "senders__junk": '["offers@shop.example"]'}


class Site:
    def __init__(self, server, state, home, moves, lmtp, imap_port):
        self.state = state
        self.server, self.home, self.moves, self.lmtp = server, home, moves, lmtp
        self._imap_port = imap_port

    def user(self, name):
        return User(self, name, imaplib.IMAP4("127.0.0.1", self._imap_port, timeout=120))

    def catch_up(self):
        wait_for(lambda: not any(self.moves.iterdir()), "the moves to be read")


class User:
    def __init__(self, site, name, imap):
        self.site, self.name, self.imap = site, name, imap
        self.address = f"{name}@example.org"
        imap.login(self.address, "secret")

    def receives(self, raw, scanned=True):
        """Returns the folder that the message came into."""
        before = self.counts()
        raw = postfix_filter(self.site.home, raw) if scanned else raw
        with smtplib.LMTP("127.0.0.1", self.site.lmtp, "client.example.org", timeout=120) as client:
            client.sendmail("a@example.org", self.address, re.sub(rb"\r?\n", b"\r\n", raw))
        [folder] = [name for name, count in self.counts().items() if count > before.get(name, 0)]
        return folder

    def counts(self):
        names = (line.decode().rpartition('" ')[2] for line in self.imap.list()[1] if line)
        statuses = {name: self.imap.status(name, "(MESSAGES)") for name in names}
        return {
            name: int(re.search(rb"MESSAGES (\d+)", lines[0])[1])
            for name, (outcome, lines) in statuses.items()
            if outcome == "OK"
        }

    def moves_newest(self, source, target):
        self.imap.select(source)
        assert self.imap.xatom("MOVE", "*", target)[0] == "OK"
        self.imap.unselect()
        self.site.catch_up()

    def folder_lessons(self):
        self.site.catch_up()
        return self.site.server.models()[f"folders:{self.address}"]["classes"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    kinds = {"spam": "spam", "ham": "ham", "Bücher": "ham"}
    with tempfile.TemporaryDirectory() as moves:  # pytest's own is closed to other users
        os.chmod(moves, 0o1733)
        state = tmp_path_factory.mktemp("state")
        with (
            serving(state, *SETTINGS, spamd=True, spamd__moves=moves, **SENDERS) as server,
            installed(server.spamd_port, moves) as home,
            dovecot(home, "mdbox:~/mdbox") as (lmtp, imap),
        ):
            server.post_all(
                {"mail": message(kind, -number).decode(), "label": label}
                for number in range(1, 100)
                for kind, label in kinds.items()
            )
            yield Site(server, state, home, Path(moves), lmtp, imap.port)


def coming_from(address, raw):
    return re.sub(rb"(?m)^From: .*", b"From: " + address.encode(), raw, count=1)


def test_one_users_moves_junk_a_list_for_that_user_alone(site):
    ann, bob = site.user("ann"), site.user("bob")
    for number in range(15):
        if ann.receives(message("Bücher", number)) == "INBOX":
            ann.moves_newest("INBOX", "Junk")
    assert ann.receives(message("Bücher", 100)) == "Junk"
    assert {bob.receives(message("Bücher", 100 + number)) for number in range(5)} == {"INBOX"}
    assert ann.receives(message("Bücher", 101), scanned=False) == "INBOX"  # as local mail comes


def test_replies_and_correspondents_are_kept_for_their_user_unless_forged(site):
    cat, dan = site.user("cat"), site.user("dan")
    enquiry = (
        b"From: cat@example.org\r\nTo: Hotel <desk@hotel.example>\r\nMessage-ID: <1@cat>\r\n\r\nHi"
    )
    cat.imap.create("Verschickt")
    cat.imap.append("Verschickt", None, None, enquiry)
    dan.imap.append("INBOX", None, None, enquiry)
    site.catch_up()
    reply = message("spam", 1, "In-Reply-To: <1@cat>\n")
    offer = coming_from("desk@hotel.example", message("spam", 2))
    assert [cat.receives(reply), cat.receives(offer)] == ["INBOX", "INBOX"]
    assert [dan.receives(reply), dan.receives(offer)] == ["Junk", "Junk"]
    assert cat.receives(FAILED.encode() + offer) == "Junk"

    stamped = headers_of(spamc(site.server, "-u", cat.address, stdin=reply))
    assert (stamped["X-Streamnb-Rule"], stamped["X-Spam-Flag"]) == ("reply", None)
    report = spamc(site.server, "-u", cat.address, "-R", stdin=offer)
    assert b"rule correspondent: you have written to this address" in report


def test_the_senders_of_the_settings_are_kept_and_junked(site):
    eve = site.user("eve")
    assert eve.receives(coming_from("News <news@bank.example>", message("spam", 3))) == "INBOX"
    junked = coming_from("Offers@Shop.example", message("ham", 3))
    assert eve.receives(junked) == eve.receives(junked + b"more", scanned=False) == "Junk"
    assert " rule=senders.junk " in headers_of(postfix_filter(site.home, junked))["X-Spam-Status"]


def test_a_users_own_sieve_rule_keeps_a_message(site):
    fay = site.user("fay")
    [rule] = blocks(ROOT / "docs/mail.md", "sieve")
    assert fay.receives(message("spam", 4)) == "Junk"
    (site.home / "users/fay/.dovecot.sieve").write_text(rule)
    assert fay.receives(coming_from("a@club.example", message("spam", 5))) == "INBOX"
    assert fay.receives(message("spam", 6)) == "Junk"


def sorting_user(site, name, shelf):
    user = site.user(name)
    user.imap.create(shelf)
    for number in range(200, 222):
        assert user.receives(message("ham", number)) == "INBOX"
        if number < 208 and user.receives(message("Bücher", number)) == "INBOX":
            user.moves_newest("INBOX", shelf)
    return user


def test_a_renamed_folder_keeps_its_lessons_and_a_deleted_one_stops_being_a_class(site):
    gus = sorting_user(site, "gus", "Read/Books")
    lessons = gus.folder_lessons()
    gus.imap.rename("Read", "Leisure")
    assert gus.folder_lessons() == {
        "INBOX": lessons["INBOX"],
        "Leisure/Books": lessons["Read/Books"],
    }
    assert gus.receives(message("Bücher", 300)) == "Leisure/Books"
    gus.imap.delete("Leisure/Books")
    assert list(gus.folder_lessons()) == ["INBOX"]


def test_mail_that_is_only_left_or_archived_does_not_overrule_the_folder_model(site):
    hal = sorting_user(site, "hal", "Books")
    hal.imap.create("Archive")
    lessons = hal.folder_lessons()
    for number in range(300, 310):  # as if it had been delivered while the worker was down
        hal.imap.append("INBOX", None, None, message("Bücher", number))
        hal.moves_newest("INBOX", "Archive")
    assert hal.folder_lessons() == lessons
    assert hal.receives(message("Bücher", 400)) == "Books"
    hal.moves_newest("Books", "INBOX")
    assert hal.folder_lessons()["INBOX"] == lessons["INBOX"] + 1


def test_the_guide_trains_from_a_store_that_is_no_maildir_and_notes_old_sent_mail(site):
    ivy = site.user("ivy")
    ivy.imap.create("Old")
    for number in range(500, 503):
        ivy.imap.append("INBOX", None, None, message("ham", number))
        ivy.imap.append("Junk", None, None, message("spam", number))
        header = f"From: ivy@example.org\r\nTo: a@x.example,\r\n b{number}@x.example\r\n\r\nHi"
        ivy.imap.append("Old", None, None, header.encode())
    ivy.imap.rename("Old", "Sent")
    ivy.imap.create("Work/Clients")
    ivy.imap.append("Work/Clients", None, None, message("ham", 503))
    changes = {
        "doveadm user '*'": f"echo {ivy.address}",
        "doveadm": f"doveadm -c {site.home}/dovecot.conf",
        "/opt/streamnb/bin/streamnb": shlex.join(map(str, COMMAND)),
        "/etc/streamnb/streamnb.toml": str(SETTINGS[1]),
        "/etc/dovecot/streamnb": f"{site.home}/dovecot",
        "/var/lib/streamnb": str(site.state),
    }
    script = "".join(text for text in blocks(ROOT / "docs/mail.md", "sh") if "doveadm" in text)
    for old, new in changes.items():
        script = script.replace(old, new)
    subprocess.run(["sh", "-e", "-c", script], env=environment(), check=True)
    site.catch_up()
    models = site.server.models()
    assert models[f"user:{ivy.address}"]["classes"] == {"ham": 4, "spam": 3}
    assert models["default"]["sources"][ivy.address] == 7
    assert ivy.folder_lessons() == {"INBOX": 3, "Work/Clients": 1}
    assert models[f"sent:user:{ivy.address}"]["classes"] == {"sent": 4}
    assert ivy.receives(coming_from("b501@x.example", message("spam", 600))) == "INBOX"
