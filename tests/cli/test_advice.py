"""What `inspect`, `erase` and `why` tell people to do or to look at."""

import json
import random

from streamnb.config.settings import Settings
from streamnb.log.records import Challenge
from streamnb.store.notes import notes_path
from tests.streams import lessons
from tests.support import lines, streamnb


def test_the_owner_of_an_old_model_is_told_the_next_command_for_that_model(start):
    worker, name = start(), "my tickets"
    worker.send(*lessons(20, model=name))
    old = worker.model(name)["settings"] | {"version": 2}

    def advice():
        worker.close()
        shown = streamnb("inspect", state=worker.settings.state).stdout
        worker.restart()
        return [line for line in shown.splitlines() if "It should have version 3" in line]

    def build_old_challenger():
        worker.worker.replica.submit(Challenge(name, old))
        worker.command("finish", with_jobs=True)

    build_old_challenger()
    worker.command("promote", model=name)
    build_old_challenger()
    assert "`streamnb challenge --model 'my tickets'` builds" in advice()[0]
    worker.command("challenge", model=name, settings={})
    assert "has that version, and `streamnb promote --model 'my tickets'`" in advice()[0]
    worker.command("promote", model=name)
    assert not advice()


def test_erase_says_where_the_notes_on_a_mail_account_stay(tmp_path):
    account, erase = {"host": "mail.example", "user": "ann"}, ("erase", "--source", "imap:ann")
    settings = {f"imap__{key}": value for key, value in account.items()}
    streamnb("run", stdin=lines(lessons(5, source="imap:ann")), state=tmp_path)
    folder = notes_path(tmp_path, Settings(imap=account).imap).parent
    folder.mkdir(parents=True)
    assert f"account, in {folder}." in streamnb(*erase, state=tmp_path, **settings).stdout
    assert f"account, in {folder.parent}." in streamnb(*erase, state=tmp_path).stdout
    assert "notes" not in streamnb("erase", "--source", "bob", state=tmp_path).stdout


def test_why_names_an_unusual_number_that_counts_for_neither_class(tmp_path):
    seeded, state, odd = random.Random(1), tmp_path / "state", tmp_path / "odd.json"

    def row(mean):
        telling = {f"x{n}": seeded.gauss(mean, 1) for n in range(10)}
        return telling | {"weight": seeded.gauss(50, 1)}

    events = [{"features": row(n % 2), "label": "ab"[n % 2]} for n in range(400)]
    streamnb("run", stdin=lines(events), state=state)
    odd.write_text(json.dumps({"features": row(1) | {"weight": 5000}}))
    shown = streamnb("why", odd, state=state).stdout
    [line] = [line for line in shown.splitlines() if "5000 is unusually high" in line]
    assert line.split()[1] == "weight"  # after its score, and without a bar


def test_an_empty_list_of_suspects_says_which_models_cannot_have_any(start):
    worker = start(models={"user:*": {"parent": "default"}, "plain": {"kind": "classic"}})
    for model in "default", "plain", "user:ann", "user:bo", "old":
        worker.send(*lessons(4, model=model))
    worker.worker.replica.submit(Challenge("old", worker.model("old")["settings"] | {"version": 1}))
    worker.command("finish", with_jobs=True)
    worker.command("promote", model="old")
    worker.close()
    said = streamnb("lessons", "--suspect", state=worker.settings.state).stderr
    assert "Model 'user:ann' and 1 more: A layer does not judge its labels" in said
    assert "Model 'plain': A classic model does not judge its labels" in said
    assert "Model 'old': Version 1 does not judge its labels" in said
    assert "'default'" not in said
