"""Whatever the user does, and wherever a run is killed."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from streamnb.features.identity import mail_id
from tests.transport.imap.server import NO_MOVE
from tests.transport.imap.sorting import Killed, killing_after
from tests.transport.imap.user import JUNK, SEEN, WORK

FOLDERS = ["INBOX", JUNK, WORK, "Archive", "Corbeille"]


@pytest.mark.parametrize("seed", range(2))
def test_no_mail_is_lost_or_doubled_and_the_users_last_move_counts(user, sorting, seed):
    chance, names, given = random.Random(seed), [], {}
    user.client.create_folder("Archive")
    (run := sorting(host=NO_MOVE if seed % 2 else "localhost"))()
    for step in range(12):
        when = datetime.now(UTC) + timedelta(minutes=step)
        headers = {"Message_ID": None} if chance.random() < 0.3 else {}
        names.append(user.receive(chance.choice(["ham", "spam", "work"]), when=when, **headers))
        with suppress(Killed):
            run(killing_after(chance.randrange(1, 14)))
        run.harness.restart()
        run()
        for name in chance.sample(names, min(len(names), 3)):
            [source], target = user.folders_of(name), chance.choice(FOLDERS)
            if target == source:
                user.mark(name, SEEN, source)
            else:
                user.move(name, source, target)
                given[name] = {"INBOX": "ham", JUNK: "spam", WORK: WORK}.get(target)
                if source == "Corbeille" and target != "INBOX":  # perhaps back where we had put it
                    given[name] = None
    run()
    lessons = run.harness.command("lessons", limit=1000)["lessons"]
    in_force = {lesson["id"]: lesson["label"] for lesson in lessons}
    for name, label in given.items():
        assert label in (None, in_force.get(mail_id(user.message(name).encode()))), name
    done = run()
    assert not (done.learned or done.withdrawn or done.filed or run.warnings)
    assert all(len(user.folders_of(name)) == 1 for name in names)
