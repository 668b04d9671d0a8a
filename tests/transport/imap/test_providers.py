"""Against stand-ins that behave as each provider is reported to. No real provider is reached."""

import re
from datetime import UTC, datetime

import pytest

from streamnb.transport.imap.listing import read_list, read_statuses
from tests.transport.imap.user import HISTORY, JUNK, SEEN, WORK

ALL_MAIL = "Everything"  # the server marks it so
STUB = "Retrieval using the IMAP4 protocol failed for the following message: {}"


class Gmail:
    """A label is a copy in a folder, and all mail but spam is in All Mail too."""

    def __init__(self, user, provider):
        self.user = user
        user.client.create_folder(ALL_MAIL)
        provider.after = lambda command: "MOVE" in command and JUNK in command and self._hide_spam()
        for day in range(1, HISTORY + 1):
            when = datetime(2024, 1, day, tzinfo=UTC)
            self.receive("ham", [], [SEEN], when)
            self.receive("work", [WORK], [SEEN], when)
            user.receive("spam", JUNK, when=when)

    def receive(self, kind, labels, flags=(), when=None, **headers):
        name = self.user.receive(kind, ALL_MAIL, flags, when, **headers)
        for label in labels:
            self.user.copy(name, ALL_MAIL, label)
        return name

    def _hide_spam(self):
        self.user.remove("spam", ALL_MAIL)


@pytest.fixture
def gmail(newcomer, provider):
    return Gmail(newcomer, provider)


def test_gmail_has_its_good_mail_in_all_mail_and_each_is_downloaded_once(gmail, provider, sorting):
    gmail.user.client.create_folder("Drafts")
    gmail.user.client.create_folder("Private")
    for labels in (["Sent"], ["Sent", WORK], ["Drafts"], ["Private"]):
        gmail.receive("ham", labels, [SEEN])
    gmail.receive("work", ["INBOX", WORK])
    run = sorting({"folders": {"ignored": ["Private"]}}, **provider.settings())
    assert run().learned == {"ham": HISTORY + 1, "spam": HISTORY, WORK: HISTORY}
    assert provider.downloads() == 3 * HISTORY + 1


def test_on_gmail_a_move_back_teaches_although_the_label_stays(gmail, provider, sorting):
    (run := sorting(**provider.settings()))()
    user, work, spam = (
        gmail.user,
        gmail.receive("work", ["INBOX"]),
        gmail.receive("spam", ["INBOX"]),
    )
    assert len(run().filed) == 2
    assert [user.folders_of(work), user.folders_of(spam)] == [[WORK, ALL_MAIL], [JUNK]]
    assert run().learned == {}
    user.copy(work, WORK, "INBOX")
    user.move(spam, JUNK, ALL_MAIL)  # "Not spam", and then archived
    assert run().learned == {"ham": 2}
    user.remove(work, "INBOX")
    done = run()
    assert not (done.learned or done.filed or run.warnings)
    assert provider.downloads() == 3 * HISTORY + 2


def test_on_gmail_mail_that_comes_with_a_label_stays(gmail, provider, sorting):
    (run := sorting(**provider.settings()))()
    gmail.receive("work", ["INBOX", WORK])
    done = run()
    assert (done.filed, done.learned) == ([], {"ham": 1})


def test_the_users_own_mail_teaches_no_folder(dovecot, newcomer, sorting):
    newcomer.client = dovecot.client(address := f"{newcomer.name}@example.org")
    newcomer.live_through_history()
    newcomer.receive("work", WORK, From=f"Me <{address.upper()}>")
    assert sorting(user=address)().learned[WORK] == HISTORY


def test_exchanges_other_folders_are_no_classes_in_any_language(user, sorting):
    for folder in ("Kalender", "Kalender.Feiertage", "Kontakte", "Synchronisierungsprobleme"):
        user.client.create_folder(folder)
        user.receive("odd", folder, words="synchronization log")
    user.client.create_folder("Dagatal")
    user.receive("odd", "Dagatal", words="an invitation")
    for number, folder in enumerate(["Dagatal", "Dagatal", WORK]):
        stub = {"From": "Microsoft Exchange Server", "Subject": STUB.format(number)}
        user.receive("odd", folder, words="The server couldn't retrieve it", **stub)
    assert sorting()().learned == dict.fromkeys(["ham", "spam", WORK], HISTORY)


def test_a_folder_called_notes_is_the_users_except_on_exchange(user, provider, sorting):
    user.client.create_folder("Notes")
    user.receive("odd", "Notes", words="a thought")
    (run := sorting(**provider.settings()))()
    assert "Notes" in run.lessons()
    provider.edit = lambda line: line.replace(b"Dovecot", b"The Microsoft Exchange IMAP4 service")
    assert run().renamed == [("Notes", None)]


def test_protons_labels_are_no_classes(user, sorting):
    for folder in ("Labels.Red", "Folders.Travel"):
        user.client.create_folder(folder)
        user.receive("odd", folder, words=folder)
    assert sorting()().learned.keys() == {"ham", "spam", WORK, "Folders.Travel"}


def test_a_move_that_only_adds_a_label_is_not_repeated_nor_learned(user, provider, sorting):
    provider.rewrite = lambda command: command.replace("UID MOVE", "UID COPY")
    (run := sorting(**provider.settings()))()
    work = user.receive("work")
    run()
    user.mark(work, SEEN)
    assert run().learned == run().learned == {}
    assert user.folders_of(work) == [WORK, "INBOX"]
    assert "takes that folder for a label" in run.warnings[0]


def test_a_name_with_a_tab_that_comes_unquoted_is_a_folder(user, provider, sorting):
    user.client.rename_folder(WORK, "MyTabWork")
    provider.edit = lambda line: re.sub(rb'"?MyTabWork"?', b"My\tWork", line)
    provider.rewrite = lambda command: command.replace("My\tWork", "MyTabWork")
    run = sorting(**provider.settings())
    assert run().learned["My\tWork"] == HISTORY
    work = user.receive("work")
    run()
    assert user.folders_of(work) == ["MyTabWork"]


def test_names_are_read_however_they_are_spelled():
    lines = [
        rb'(\Junk) "/" "a \"b\" (c)" ("CHILDINFO" ())',
        (rb'() "\\" {3}', b'x"y'),
        b"",
        b"() NIL 2024",
    ]
    assert read_list(lines) == {
        'a "b" (c)': (["\\junk"], "/"),
        'x"y': ([], "\\"),
        "2024": ([], None),
    }
    lines = [b'"a (c)" (MESSAGES 1 UIDNEXT 2 UIDVALIDITY 3)', (b"{1}", b"x"), b" (UIDNEXT 5) "]
    assert read_statuses(lines) == {"a (c)": (3, 2, 1, 0), "x": (0, 5, 0, 0)}


def test_a_server_that_drops_keywords_is_not_taken_for_the_user(user, provider, sorting):
    provider.rewrite = lambda command: command.replace("($Junk)", "()")
    (run := sorting(action="tag", **provider.settings()))()
    user.receive("spam")
    assert not (run().filed or run().learned)
    assert "does not keep keywords" in run.warnings[0]
