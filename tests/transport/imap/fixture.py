"""An account that format 1 of the notes has harmed: it learned opened spam as good mail.

fixtures/1 was made from this story by commit b9b90df, unpacked in the folder RELEASE:

python -m tests.transport.imap.fixture RELEASE
"""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support import COMMAND, environment
from tests.transport.imap.server import dovecot
from tests.transport.imap.user import JUNK, SEEN, WORK, User

FIXTURE = Path(__file__).parent / "fixtures" / "1"
OPENED = 18  # spam messages, which were archived; a third was then deleted


def live(server, run_release):
    """`run_release` takes the user, and the spam that this round is to junk."""
    shutil.rmtree(server.home / "users" / "harmed", ignore_errors=True)
    user = User(server, "harmed")
    user.client.create_folder("Archive")
    for folder in ("INBOX", JUNK, WORK, "Corbeille", "Archive"):
        server.admin("mailbox", "update", "-u", user.name, "--uid-validity", "5", folder)
    user.live_through_history()
    run_release(user, [])
    rescued, filed = user.receive("spam", words="casino winner"), user.receive("spam")
    run_release(user, [rescued, filed])
    user.move(rescued, JUNK, "INBOX")
    user.receive("ham", flags=[SEEN])
    opened = [user.receive("spam") for _ in range(OPENED)]
    for name in opened:
        user.move(name, "INBOX", "Archive")
    run_release(user, [])
    for name in opened[::3]:
        user.move(name, "Archive", "Corbeille")
    run_release(user, [])
    return user


def make(release):
    with dovecot() as server, tempfile.TemporaryDirectory() as state:
        account = {f"imap__{key}": value for key, value in server.settings("harmed").items()}
        env = environment(state=state, **account) | {"PYTHONPATH": release}

        def run(*arguments):
            subprocess.run([*COMMAND, *arguments], env=env, cwd=release, check=True)

        live(server, lambda user, spam: run("imap", "--once"))
        shutil.rmtree(FIXTURE, ignore_errors=True)
        FIXTURE.mkdir(parents=True)
        run("backup", FIXTURE.resolve() / "state.backup")
        with closing(sqlite3.connect(next(Path(state).glob("imap/*/notes.db")))) as notes:
            notes.execute("VACUUM INTO ?", [str(FIXTURE / "notes.db")])


if __name__ == "__main__":
    make(sys.argv[1])
