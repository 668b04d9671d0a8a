"""A person with a mail program."""

import itertools
from datetime import UTC, datetime, timedelta

import pytest

WORDS = {
    "ham": "lunch on friday with grandma in the garden",
    "spam": "cheap pills casino winner claim prize",
    "work": "quarterly budget meeting agenda minutes",
}
WORK, JUNK = "Büro.2024", "Rubbish"  # the server marks the second as Junk
SEEN, DELETED, ANSWERED, FLAGGED = b"\\Seen", b"\\Deleted", b"\\Answered", b"\\Flagged"
HISTORY = 12  # messages of each class

on_both = pytest.mark.parametrize("server", ["dovecot", "cyrus"], indirect=True)


class User:
    def __init__(self, server, name=None):
        self.name, self._numbers, self._messages = name or server.new_user(), itertools.count(), {}
        self.client = server.client(self.name)
        for folder in (WORK, JUNK, "Corbeille", "Sent"):
            server.create(self.client, folder)

    def live_through_history(self, folders=None):
        for day in range(HISTORY):
            when = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(day)
            for kind, folder in (folders or {"ham": "INBOX", "spam": JUNK, "work": WORK}).items():
                self.receive(kind, folder, [SEEN] if kind != "spam" else [], when)

    def receive(self, kind, folder="INBOX", flags=(), when=None, words=None, **headers):
        """Returns the message's name, which is in its subject. A header of None is left out."""
        name = f"{kind}{next(self._numbers):03}x"
        usual = {"From": f"{kind}@example.org", "Subject": name, "Message_ID": f"<{name}@mail>"}
        lines = [f"{k.replace('_', '-')}: {v}" for k, v in (usual | headers).items() if v]
        self._messages[name] = "\r\n".join([*lines, "", words or WORDS[kind], ""])
        self.client.append(folder, self.message(name), flags, when)
        return name

    def message(self, name):
        return self._messages[name]

    def copy(self, name, source, target):
        self.client.copy(self.find(name, source), target)

    def remove(self, name, folder):
        if uids := self.find(name, folder):
            self.client.delete_messages(uids)
            self.client.expunge()

    def flags(self, name, folder="INBOX"):
        [flags] = self.client.get_flags(self.find(name, folder)).values()
        return set(flags) - {b"\\Recent"}

    def find(self, name, folder):
        self.client.select_folder(folder)
        return self.client.search(["SUBJECT", name])

    def move(self, name, source, target):
        uids = self.find(name, source)
        assert uids
        self.client.move(uids, target)

    def mark(self, name, flag, folder="INBOX"):
        self.client.add_flags(self.find(name, folder), [flag])

    def folders_of(self, name):
        """Once for each copy, marked as deleted or not."""
        return [folder for folder in self._folders() for _ in self.find(name, folder)]

    def everything(self):
        """Each folder's messages, with their flags."""
        found = {}
        for folder in self._folders():
            self.client.select_folder(folder, readonly=True)
            told = self.client.fetch(self.client.search(), ["FLAGS", "BODY.PEEK[]"]).values()
            found[folder] = [(m[b"BODY[]"], set(m[b"FLAGS"]) - {b"\\Recent"}) for m in told]
        return found

    def _folders(self):
        listed = self.client.list_folders()
        return sorted(folder for marks, _, folder in listed if b"\\Noselect" not in marks)
