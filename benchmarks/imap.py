"""`streamnb imap` on a large account of real Dovecot, over TLS on loopback.

python -m benchmarks.imap ../shared/corpora/{spamassassin,enron1,enron3,enron5}.*

Inputs are labelled mail that `streamnb run` reads. They are merged evenly: the oldest messages
become the account's history, and the next ones its new mail.
"""

import argparse
import itertools
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.peers import raw_mail
from benchmarks.throughput import events_in
from tests.serve.mail_servers import ACCOUNT
from tests.support import COMMAND, environment, free_port, wait_for
from tests.transport.imap.server import dovecot
from tests.transport.imap.stand_in import stand_in

FOLDERS = {"ham": "INBOX", "spam": "Junk"}
NEW, WAITED_FOR, IDLE_FOLDERS = 500, 20, 200


def read_mail(paths, count):
    """(folder, message) pairs, with the inputs merged evenly."""
    placed = []
    for path in paths:
        events = [json.loads(event) for event in events_in(path)]
        for at, event in enumerate(events):
            folder = FOLDERS.get(event["label"], event["label"])
            placed.append((at / len(events), folder, raw_mail(event)))
    if len(placed) < count:
        raise SystemExit(f"the inputs hold {len(placed):,} messages, and {count:,} are needed")
    return [(folder, raw) for _, folder, raw in sorted(placed)[:count]]


def fill(maildir, history):
    """As files, which is much quicker than APPEND. All of it has been read."""
    for at, (folder, raw) in enumerate(history):
        directory = maildir / ("" if folder == "INBOX" else f".{folder}") / "cur"
        (path := directory / f"{at}.M1P1.host:2,S").write_bytes(raw)
        os.utime(path, (at * 60, at * 60))
        os.chown(path, ACCOUNT.pw_uid, ACCOUNT.pw_gid)


def once(what, env):
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run([*COMMAND, "imap", "--once"], env=env, check=True, stdout=subprocess.DEVNULL)
    after, seconds = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - start
    cpu = sum(after[:2]) - sum(before[:2])
    print(f"{what}: {seconds:.1f} s, {cpu:.1f} s of CPU", flush=True)


def count(client, folder):
    return client.folder_status(folder, ["MESSAGES"])[b"MESSAGES"]


def measure(server, mail, size, state):
    history, new = mail[:size], mail[size:]
    folders = {folder for folder, _ in history} | {"INBOX"}
    user = server.new_user()
    client, settings = server.client(user), server.settings(user)
    env = environment(state=state, **{f"imap__{key}": value for key, value in settings.items()})
    count(client, "INBOX")  # which makes it
    for folder in folders - {"INBOX"}:
        client.create_folder(folder)
    fill(server.home / "users" / user / "Maildir", history)
    once(f"First run on {sum(count(client, folder) for folder in folders):,} messages", env)
    once("--once with nothing new", env)

    for folder, raw in new:  # a keyword goes along with a move, and tells where it belongs
        client.append("INBOX", raw, [f"is{sorted(folders).index(folder)}"])
    once(f"--once with {len(new)} new messages", env)
    outcomes = Counter()
    for lies_in, (number, belongs) in itertools.product(folders, enumerate(sorted(folders))):
        client.select_folder(lies_in, readonly=True)
        outcome = "right" if lies_in == belongs else "left" if lies_in == "INBOX" else "misfiled"
        outcomes[outcome] += len(client.search(["KEYWORD", f"is{number}"]))
    print(f"Of those: {dict(outcomes)}; lost or doubled: {abs(outcomes.total() - len(new))}")
    client.select_folder("Junk", readonly=True)
    filed = client.fetch(client.search()[-WAITED_FOR:], ["BODY.PEEK[]"]).values()
    client.unselect_folder()
    wait(client, [told[b"BODY[]"] for told in filed], env)


def wait(client, spam, env):
    """Spam that it has filed is sent again, with a number added so that it is new."""
    command = [*COMMAND, "imap", "--http", f"127.0.0.1:{free_port()}"]
    delays = []
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as run:
        try:
            for number, raw in enumerate([spam[0], *spam]):
                before, start = count(client, "Junk"), time.monotonic()
                client.append("INBOX", raw.replace(b"\r\n\r\n", b"\r\n\r\n%d " % number, 1))
                wait_for(lambda before=before: count(client, "Junk") > before, "a filing")
                delays.append(time.monotonic() - start)
                time.sleep(1)
            status = Path(f"/proc/{run.pid}/status").read_text()
        finally:
            run.terminate()
    delays = delays[1:]  # the first waited for the start
    print(f"From delivery to Junk: {statistics.median(delays):.2f} s, at most {max(delays):.2f} s")
    print(f"Memory while it waits: {int(status.split('VmRSS:')[1].split()[0]) / 977:.0f} MB")


def idle(server, state):
    """What the server is asked and answers in a round in which nothing has happened."""
    client, answered = server.client(user := server.new_user()), []
    for number in range(IDLE_FOLDERS):
        client.create_folder(f"Projects.Project number {number}")
    with stand_in(server) as proxy:
        proxy.edit = lambda line: answered.append(len(line)) or line
        settings = server.settings(user, poll_seconds=0.5, **proxy.settings())
        env = environment(state=state, **{f"imap__{key}": value for key, value in settings.items()})
        command = [*COMMAND, "imap", "--http", f"127.0.0.1:{free_port()}"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=env, **quiet) as run:
            try:
                counts = []
                for rounds in (3, 13):
                    wait_for(lambda rounds=rounds: proxy.commands.count("IDLE") >= rounds)
                    counts.append((len(proxy.commands), sum(answered)))
            finally:
                run.terminate()
    commands, size = ((late - early) / 10 for early, late in zip(*counts, strict=True))
    print(f"An idle round on {IDLE_FOLDERS} folders: {commands:.0f} commands, {size / 1000:.0f} kB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--messages", type=int, default=20_000, help="in the account's history")
    arguments = parser.parse_args()
    mail = read_mail(arguments.inputs, arguments.messages + NEW)
    with dovecot() as server, tempfile.TemporaryDirectory() as state:
        measure(server, mail, arguments.messages, state)
        idle(server, state)
