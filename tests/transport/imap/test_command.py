import json
import re
import subprocess
import sys
import urllib.request

import pytest

from tests.support import COMMAND, ROOT, environment, free_port, program, streamnb, wait_for
from tests.transport.imap.server import PASSWORD
from tests.transport.imap.user import HISTORY, JUNK, WORK, User, on_both


def settings_of(server, user, state):
    account = {f"imap__{key}": value for key, value in server.settings(user.name).items()}
    return account | {"state": state}


def test_a_dry_run_shows_what_a_run_then_does_and_changes_nothing(server, user, tmp_path):
    settings = settings_of(server, user, state := tmp_path / "state")
    old = user.receive("spam")
    rows = [line.split() for line in streamnb("imap", "--dry-run", **settings).stdout.splitlines()]
    assert [JUNK, old] in rows
    assert next(row for row in rows if row[:1] == ["(all)"])[1] == str(3 * HISTORY)
    assert not state.exists()

    assert f"Learned {3 * HISTORY} messages" in streamnb("imap", "--once", **settings).stdout
    work = user.receive("work")
    user.move("ham000x", "INBOX", JUNK)
    before = user.everything()
    shown = streamnb("imap", "--dry-run", **settings).stdout
    assert [WORK, work] in [line.split() for line in shown.splitlines()]
    assert "Would learn 1 message: spam 1" in shown
    assert user.everything() == before
    assert "Learned 1 message: spam 1" in streamnb("imap", "--once", **settings).stdout
    assert (user.folders_of(work), user.folders_of(old)) == ([WORK], ["INBOX"])
    for path in filter(lambda path: path.is_file(), (state / "imap").rglob("*")):
        assert work.encode() not in path.read_bytes()


def test_it_waits_with_idle_through_a_lost_connection_beside_the_live_page(server, user, tmp_path):
    settings, port = settings_of(server, user, tmp_path / "state"), free_port()
    command, log = [*COMMAND, "imap", "--http", f"127.0.0.1:{port}"], tmp_path / "log"
    env = environment(**settings, imap__poll_seconds=1500)  # so that only IDLE can wake it
    with log.open("w") as file, subprocess.Popen(command, env=env, stdout=file, stderr=file) as run:
        try:
            wait_for(lambda: "New mail" in log.read_text() or run.poll() is not None)
            spam = user.receive("spam")
            wait_for(lambda: user.folders_of(spam) == [JUNK], "the first filing")
            assert "is sorting this account" in streamnb("imap", expect=2, **settings).stderr
            server.admin("kick", user.name)
            user.client = server.client(user.name)
            user.move(spam, JUNK, "INBOX")
            wait_for(lambda: "Learned 1 message: ham 1" in log.read_text(), "the lesson")
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/") as page:
                assert page.status == 200
            models = json.loads(streamnb("inspect", "--json", **settings).stdout)["models"]
            assert models["default"]["sources"] == {f"imap:{user.name}": 3 * HISTORY + 1}
        finally:
            run.terminate()
    assert run.returncode == 0
    assert "Trying again" in log.read_text()
    assert PASSWORD not in log.read_text()
    assert spam not in log.read_text()


def test_it_works_through_a_running_worker(server, user, tmp_path):
    settings = settings_of(server, user, tmp_path / "state")
    command = [*COMMAND, "serve", "--http", f"127.0.0.1:{free_port()}"]
    with subprocess.Popen(command, env=environment(**settings), stderr=subprocess.PIPE) as worker:
        try:
            assert any(b"started" in line for line in worker.stderr)
            assert "a worker is running" in streamnb("imap", "--once", **settings).stderr
            spam = user.receive("spam")
            streamnb("imap", "--once", **settings)
        finally:
            worker.terminate()
    assert user.folders_of(spam) == [JUNK]


@on_both
@pytest.mark.parametrize(("action", "keep_subjects"), [("move", False), ("tag", True)])
def test_moves_are_listed_and_can_be_put_back(server, user, tmp_path, action, keep_subjects):
    settings = settings_of(server, user, tmp_path / "state")
    settings |= {"imap__action": action, "monitoring__keep_subjects": keep_subjects}
    streamnb("imap", "--once", **settings)
    spam = user.receive("spam", From="=?utf-8?q?Z=C3=BCrich=1B?= <spam@example.org>")
    work = user.receive("work")
    streamnb("imap", "--once", **settings)
    shown = streamnb("moves", **settings).stdout
    assert shown.index(work) < shown.index("Zürich\\x1b <spam@example.org>") < shown.index(spam)
    assert "it looks like spam" in shown
    id = json.loads(streamnb("moves", "--json", **settings).stdout)[1]["id"]
    assert "is not in the list" in streamnb("put-back", id[:-1], expect=2, **settings).stderr
    streamnb("put-back", id, **settings)
    assert (user.folders_of(spam), user.flags(spam)) == (["INBOX"], set())
    models = json.loads(streamnb("inspect", "--json", **settings).stdout)["models"]
    assert models["default"]["classes"]["ham"] == HISTORY + 1
    streamnb("imap", "--once", **settings)
    listed = json.loads(streamnb("moves", "--json", **settings).stdout)
    assert [(m["subject"], m["state"]) for m in listed] == [(work, "filed"), (spam, "put back")]
    assert (user.folders_of(spam), user.flags(spam)) == (["INBOX"], set())


def test_one_process_serves_several_accounts_although_one_fails(server, user, tmp_path):
    (other := User(server)).live_through_history({"work": "INBOX", "ham": JUNK})
    accounts = {
        "locked": server.settings("nobody", password="wrong"),
        "first": server.settings(user.name),
        "second": server.settings(other.name),
    }
    settings = {"state": tmp_path / "state", "imap__accounts": json.dumps(accounts)}
    command, log = [*COMMAND, "imap", "--http", f"127.0.0.1:{free_port()}"], tmp_path / "log"
    env = environment(**settings)
    with log.open("w") as file, subprocess.Popen(command, env=env, stdout=file, stderr=file) as run:
        try:
            wait_for(lambda: log.read_text().count("New mail") == 2 or run.poll() is not None)
            work, ham = user.receive("work"), other.receive("ham")
            wait_for(lambda: user.folders_of(work) + other.folders_of(ham) == [WORK, JUNK])
        finally:
            run.terminate()
    assert run.returncode == 0
    assert f"{other.name}: Learned {2 * HISTORY} messages" in log.read_text()
    assert "refused the login of nobody" in log.read_text()


def test_a_server_that_gives_no_message_is_an_error(server, user, provider, tmp_path):
    provider.refuse = lambda folder, command: "BODY.PEEK[]" in command and "NO Over the limit"
    settings = settings_of(server, user, tmp_path / "state")
    settings |= {f"imap__{key}": value for key, value in provider.settings().items()}
    said = streamnb("imap", "--once", expect=2, **settings).stderr
    assert "Over the limit" in said
    assert "nothing was learned" in said
    provider.refuse = lambda folder, command: None
    assert f"Learned {3 * HISTORY} messages" in streamnb("imap", "--once", **settings).stdout


def test_the_users_systemd_unit_is_valid_and_its_command_sorts(server, user, tmp_path):
    unit = (ROOT / "deploy/systemd/streamnb-imap.service").read_text()
    executable, *arguments = re.search("^ExecStart=(.*)", unit, re.M)[1].split()
    (path := tmp_path / "imap.service").write_text(unit.replace(executable, sys.executable))
    command = [program("systemd-analyze"), "--user", "verify", path]
    env = environment() | {"XDG_RUNTIME_DIR": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")

    (config := tmp_path / ".config/streamnb/mail.toml").parent.mkdir(parents=True)
    account = server.settings(user.name).items()
    config.write_text("[imap]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in account))
    arguments = [argument.replace("%h", str(tmp_path)) for argument in arguments]
    assert f"Learned {3 * HISTORY} messages" in streamnb(*arguments, "--once").stdout
