import shutil

import pytest

from streamnb.store.backup import restore
from tests.transport.imap.fixture import FIXTURE, OPENED, live
from tests.transport.imap.sorting import Sorting
from tests.transport.imap.user import HISTORY, JUNK, WORK


def as_the_release_did(user, spam):
    for name in spam:
        user.move(name, "INBOX", JUNK)


@pytest.mark.parametrize("renumbered", [False, True])
def test_an_account_that_learned_opened_spam_recovers(server, start, tmp_path, renumbered):
    user = live(server, as_the_release_did)
    for folder in ("INBOX", JUNK, WORK, "Archive") if renumbered else ():
        server.admin("mailbox", "update", "-u", user.name, "--uid-validity", "7", folder)
    user.client = server.client(user.name)
    restore(FIXTURE / "state.backup", tmp_path / "state0")
    run = Sorting(start(imap=server.settings(user.name)))
    shutil.copy(FIXTURE / "notes.db", run.path)
    assert run.lessons() == {"ham": HISTORY + 2 + OPENED, "spam": HISTORY, WORK: HISTORY}
    before = user.everything()
    done = run()
    # The rescue stays a lesson, the good mail is learned again, and what we filed still is none.
    assert run.lessons() == {"ham": HISTORY + 2, "spam": HISTORY, WORK: HISTORY}
    assert not (done.first or run.warnings)
    assert user.everything() == before
    spam = user.receive("spam")
    assert run().learned == {}
    assert user.folders_of(spam) == [JUNK]
