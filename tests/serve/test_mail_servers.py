"""The whole loop, on real mail servers with the shipped configuration."""

import os
import re
import shlex
import smtplib
import subprocess
import tempfile
from pathlib import Path

import httpx
import pytest

from streamnb.features.identity import mail_id
from tests.serve.mail import headers_of, message, train
from tests.serve.mail_servers import dovecot, exim, installed, milter, rspamd
from tests.server import serving
from tests.support import ROOT, wait_for

FORGED = "X-Spam-Flag: YES\nX-Streamnb-Class: Junk\n"
FAILED = "Authentication-Results: mx.example.org; dmarc=fail header.from=example.org\n"
BOOKS = "B&APw-cher"  # as IMAP spells the class
SETTINGS = ("--config", ROOT / "deploy/mail/streamnb.toml")


@pytest.fixture
def moves():
    with tempfile.TemporaryDirectory() as name:  # pytest's own is closed to other users
        os.chmod(name, 0o1733)
        yield Path(name)


@pytest.fixture
def server(tmp_path, moves):
    with serving(tmp_path, *SETTINGS, spamd=True, spamd__moves=moves) as server:
        train(server, ["spam", "ham", "Bücher"])
        yield server


@pytest.fixture
def home(server, moves):
    with installed(server.spamd_port, moves) as home:
        yield home


def postfix_filter(home, raw):
    """Run the command in master.cf. In place of sendmail stands a script that prints its input."""
    (home / "sendmail").write_text('#!/bin/sh\n[ "$*" = "-G -i -f a@b -- c@d" ] && exec cat\n')
    (home / "sendmail").chmod(0o755)
    argv = (home / "postfix/master.cf").read_text().partition("argv=")[2]
    argv = argv.replace("/usr/sbin", str(home)).replace("${sender}", "a@b")
    command = shlex.split(argv.replace("${recipient}", "c@d"))
    return subprocess.run(command, input=raw, capture_output=True, check=True).stdout


def send(client_type, port, raw):
    with client_type("127.0.0.1", port, "client.example.org", timeout=120) as client:
        client.sendmail("a@example.org", "ann@example.org", re.sub(rb"\r?\n", b"\r\n", raw))


def take(imap, folder):
    """Wait for the one message that is to come into a folder."""
    wait_for(lambda: imap.select(folder) == ("OK", [b"1"]), f"a message in {folder}", 60)
    return imap.fetch("1", "(BODY.PEEK[])")[1][0][1]


def move(imap, source, target):
    take(imap, source)
    assert imap.xatom("MOVE", "1", target)[0] == "OK"


def test_moving_a_message_in_dovecot_teaches_and_moving_it_back_corrects(
    server, home, moves, tmp_path
):
    def lessons():
        classes = server.models()["default"]["classes"]
        return classes["spam"] - 30, classes["ham"] - 30

    raw = message("ham", 1) + b"From here on\n.\n"
    with dovecot(home) as (lmtp, imap):
        send(smtplib.LMTP, lmtp, postfix_filter(home, raw))
        assert headers_of(take(imap, "INBOX"))["X-Streamnb-Class"] == "ham"
        assert lessons() == (0, 0)

        move(imap, "INBOX", "Junk")
        wait_for(lambda: lessons() == (1, 0), "the lesson")
        assert server.models()["default"]["sources"]["ann@example.org"] == 1
        assert headers_of(postfix_filter(home, raw))["X-Spam-Flag"] == "YES"

        move(imap, "Junk", "INBOX")
        wait_for(lambda: lessons() == (0, 1), "the correction")
        assert "KNOWN_HAM" in headers_of(postfix_filter(home, raw))["X-Spam-Status"]

        for number, trash in enumerate(["Oubliette", "Corbeille"]):  # by its mark, and by its name
            send(smtplib.LMTP, lmtp, postfix_filter(home, message("spam", number)))
            imap.create(trash)
            move(imap, "Junk", trash)
        imap.create(BOOKS)
        send(smtplib.LMTP, lmtp, postfix_filter(home, message("Bücher", 3)))
        assert take(imap, BOOKS)
        wait_for(lambda: not any(moves.iterdir()), "the moves to be read")
        assert lessons() == (0, 1)

        server.stop()
        assert postfix_filter(home, raw) == raw
        (moves / "0").symlink_to(home / "spamc.conf")
        os.mkfifo(moves / "1")
        for source, target in [("INBOX", "Junk"), ("Junk", "INBOX"), ("INBOX", "Junk")]:
            move(imap, source, target)
        send(smtplib.LMTP, lmtp, message("ham", 4))
        assert take(imap, "INBOX")
    with serving(tmp_path, *SETTINGS, spamd=True, spamd__moves=moves) as server:
        wait_for(lambda: len(list(moves.iterdir())) == 2, "the moves that waited")
        assert lessons() == (1, 0)


def test_new_mail_is_filed_where_its_user_has_moved_mail_like_it(server, home, moves):
    shelf = "Lesen.B&APw-cher"
    with dovecot(home) as (lmtp, imap):
        imap.create(shelf)
        for number in range(8):
            for kind in ("ham", "Bücher"):
                send(smtplib.LMTP, lmtp, message(kind, number))
        assert imap.select("INBOX") == ("OK", [b"16"])
        imap.xatom("MOVE", "2,4,6,8,10,12,14,16", shelf)
        wait_for(lambda: not any(moves.iterdir()), "the moves to be read")
        classes = server.models()["folders:ann@example.org"]["classes"]
        assert classes == {"INBOX": 8, "Lesen.Bücher": 8}
        assert server.models()["default"]["classes"]["ham"] == 30

        for kind in ("ham", "Bücher"):
            send(smtplib.LMTP, lmtp, message(kind, 100))
        assert imap.select("INBOX") == imap.select(shelf) == ("OK", [b"9"])
        assert server.models()["folders:ann@example.org"]["classes"] == classes


def test_rspamd_gets_a_symbol_and_a_milter_rejects(server, home):
    def check(raw):
        url = f"http://127.0.0.1:{port}/checkv2"
        result = httpx.post(url, content=raw, trust_env=False, timeout=100).json()
        return result["action"], [name for name, own in result["symbols"].items() if own["score"]]

    with rspamd(home) as port:
        assert check(message("spam", 1)) == ("add header", ["STREAMNB_SPAM"])
        assert check(message("ham", 1)) == ("no action", [])
    assert "lua" not in (home / "rspamd.log").read_text()

    with milter(home) as scan:
        assert scan(message("spam", -1)) == "rejected"
        status = scan(message("ham", 2))
        assert status.startswith("No, ")
        assert status.endswith(f" id={mail_id(message('ham', 2))} class=ham")


def test_exim_scans_and_a_correction_finds_the_scanned_message(server, home):
    bare = re.sub(rb"(Date|Message-ID):.*\n", b"", message("spam", 1)) + b"From here on\n.\n"
    with dovecot(home) as (lmtp, imap), exim(home, lmtp) as smtp:
        send(smtplib.SMTP, smtp, bare)
        delivered = take(imap, "Junk")
        assert float(headers_of(delivered)["X-Spam-Score"]) >= 5
        assert mail_id(delivered) == mail_id(bare)

        imap.create("Archive")
        move(imap, "Junk", "Archive")
        wait_for(lambda: server.models()["default"]["classes"]["ham"] == 31, "the correction")
        send(smtplib.SMTP, smtp, FORGED.encode() + bare)
        again = headers_of(take(imap, "INBOX"))
        assert (again["X-Spam-Score"], again["X-Spam-Flag"]) == ("-20.0", None)
        assert again.get_all("X-Streamnb-Class") == ["ham"]
        move(imap, "INBOX", "Archive")

        send(smtplib.SMTP, smtp, message("ham", 5, FAILED))
        assert headers_of(take(imap, "INBOX"))["X-Streamnb-Rule"] == "forged"
        move(imap, "INBOX", "Archive")

        imap.create(BOOKS)
        send(smtplib.SMTP, smtp, message("Bücher", 2))
        assert take(imap, BOOKS)

        server.stop()
        send(smtplib.SMTP, smtp, message("spam", 3, FORGED))
        assert not re.search(rb"X-S(pam|treamnb)", take(imap, "INBOX"))
