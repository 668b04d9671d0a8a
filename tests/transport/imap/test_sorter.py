import itertools
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest

from tests.transport.imap.server import BARE, NO_MOVE
from tests.transport.imap.sorting import Killed, killing_after
from tests.transport.imap.user import (
    ANSWERED,
    DELETED,
    FLAGGED,
    HISTORY,
    JUNK,
    SEEN,
    WORDS,
    WORK,
    on_both,
)

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def test_a_first_run_learns_what_was_judged_and_changes_nothing(user, sorting):
    unread = user.receive("spam")
    for folder in ("Team.Shared", "Drafts"):
        user.client.create_folder(folder)
    for folder in ("Corbeille", "Sent", "Drafts", "Team.Shared"):
        user.receive("spam", folder, [SEEN])
    before, run = user.everything(), sorting()
    first = run()
    assert first.learned == {"ham": HISTORY, "spam": HISTORY, WORK: HISTORY}
    assert [(verdict.subject, verdict.folder) for verdict in first.previewed] == [(unread, JUNK)]
    second = run()
    assert not (second.learned or second.filed or run.warnings)
    assert user.everything() == before


@on_both
def test_new_mail_is_filed_as_it_is_and_only_what_the_user_does_is_learned(user, sorting):
    (run := sorting())()
    spam, work, ham = (user.receive(kind, flags=["$Mine"]) for kind in ("spam", "work", "ham"))
    done = run()
    assert (len(done.filed), done.left, done.learned) == (2, 1, {})
    assert [user.folders_of(name) for name in (spam, work, ham)] == [[JUNK], [WORK], ["INBOX"]]
    assert user.everything()[JUNK][-1] == (user.message(spam).encode(), {b"$Mine"})
    user.mark(work, SEEN, WORK)
    user.move(spam, JUNK, "Corbeille")
    user.move("spam001x", JUNK, "Corbeille")
    assert run().learned == {}
    user.mark(ham, SEEN)
    assert run().learned == {"ham": 1}
    user.move(ham, "INBOX", WORK)
    user.move(work, WORK, JUNK)
    assert run().learned == {WORK: 1, "spam": 1}


@pytest.mark.parametrize("by_copy", [False, True])
@on_both
def test_what_the_user_moves_back_stays_and_is_good_though_unread(user, sorting, by_copy):
    (run := sorting())()
    spam = user.receive("spam")
    run()
    if by_copy:  # as older programs move: the original stays until the folder is expunged
        user.client.copy(user.find(spam, JUNK), "INBOX")
        run()
        user.mark(spam, DELETED, JUNK)
    else:
        user.move(spam, JUNK, "INBOX")
    assert run().learned == {"ham": 1}
    assert not run().filed
    assert user.find(spam, "INBOX")


@on_both
def test_old_mail_that_returns_from_folders_that_teach_nothing_is_not_new(user, sorting):
    user.client.create_folder("Drafts")
    trashed, kept = (
        user.receive("spam", "Corbeille"),
        user.receive("work", "Drafts", [SEEN], LONG_AGO),
    )
    (run := sorting())()
    user.move(trashed, "Corbeille", "INBOX")
    user.move(kept, "Drafts", "INBOX")
    assert not run().filed


@on_both
def test_a_second_delivery_of_filed_spam_is_not_taken_for_a_move(user, sorting):
    (run := sorting())()
    spam = user.receive("spam")
    run()
    user.client.append("INBOX", user.message(spam), (), datetime.now(UTC) + timedelta(minutes=1))
    run()
    user.move(spam, JUNK, "Corbeille")
    assert run().learned == {}


def test_unsure_mail_stays(user, sorting):
    (run := sorting())()
    spam = user.receive("spam")
    process = run.process
    run.process = lambda events: [answer | {"status": "unsure"} for answer in process(events)]
    assert run().left == 1
    assert user.folders_of(spam) == ["INBOX"]


@on_both
def test_a_renamed_folder_keeps_its_lessons_and_our_moves_stay_ours(user, sorting):
    (run := sorting())()
    user.receive("work")
    user.remove("work002x", WORK)
    run()
    user.client.unselect_folder()
    user.client.rename_folder(WORK, "Job")
    done = run()
    assert (done.renamed, done.learned) == ([(WORK, "Job")], {})
    assert run.lessons() == dict.fromkeys(["ham", "spam", "Job"], HISTORY)
    work = user.receive("work")
    run()
    assert user.folders_of(work) == ["Job"]


def test_a_folder_that_was_emptied_keeps_its_lessons_when_renamed(user, sorting):
    (run := sorting())()
    user.remove("work", WORK)
    run()
    user.client.unselect_folder()
    user.client.rename_folder(WORK, "Job")
    assert run().renamed == [(WORK, "Job")]


@on_both
@pytest.mark.parametrize("into_trash", [False, True])
def test_a_deleted_folder_stops_being_a_class(user, sorting, into_trash):
    (run := sorting())()
    if into_trash:
        user.client.rename_folder(WORK, "Corbeille.Old")
    else:
        user.client.delete_folder(WORK)
    assert run().renamed == [(WORK, None)]
    assert run.lessons() == {"ham": HISTORY, "spam": HISTORY}


@on_both
def test_the_archive_holds_good_mail_and_is_no_class(user, sorting):
    user.client.create_folder("Archive")
    user.receive("ham", "Archive")
    assert (run := sorting())().learned["ham"] == HISTORY + 1
    user.move("work002x", WORK, "Archive")
    assert run().learned == {}


def test_new_uids_lose_and_double_nothing(server, user, sorting):
    old = user.receive("spam")
    (run := sorting())()
    filed = user.receive("spam")
    run()
    new = user.receive("work")
    for folder in ("INBOX", JUNK):
        server.admin("mailbox", "update", "-u", user.name, "--uid-validity", "7", folder)
    user.client = server.client(user.name)  # Dovecot drops those who had the folder open
    assert run().learned == {}
    assert [user.folders_of(name) for name in (old, filed, new)] == [["INBOX"], [JUNK], [WORK]]


@pytest.mark.parametrize("host", ["localhost", NO_MOVE, BARE])
@on_both
def test_a_kill_after_any_step_of_a_move_loses_and_doubles_nothing(user, sorting, host):
    (run := sorting(host=host))()
    for steps in itertools.count(1):
        spam = user.receive("spam")
        try:
            run(killing_after(steps))
            break
        except Killed:
            run.harness.restart()
        assert run().learned == run().learned == {}
        assert user.folders_of(spam) == [JUNK]
    assert steps > (5 if host == "localhost" else 7)


@pytest.mark.parametrize(("host", "copies"), [(NO_MOVE, [JUNK]), (BARE, ["INBOX", JUNK])])
@on_both
def test_what_the_user_has_only_marked_as_deleted_is_never_expunged(user, sorting, host, copies):
    (run := sorting(host=host))()
    user.mark("ham000x", DELETED)
    spam = user.receive("spam")
    run()
    assert not run().filed
    assert user.folders_of("ham000x") == ["INBOX"]
    assert user.folders_of(spam) == copies


@on_both
def test_a_move_that_the_server_refuses_leaves_the_message_and_says_so(user, sorting):
    (run := sorting())()
    work, process = user.receive("work"), run.process

    def meanwhile(events):
        user.client.delete_folder(WORK)
        return process(events)

    run.process = meanwhile
    assert run().left == 1
    assert user.folders_of(work) == ["INBOX"]
    assert "stays in INBOX" in run.warnings[0]


def test_a_missing_junk_folder_is_named_before_anything_is_learned(user, sorting):
    run = sorting({"folders": {"ignored": [JUNK]}})
    process = run.process
    run.process = lambda events: process(events) if run.warnings else pytest.fail("not warned")
    assert "spam" not in run().learned
    assert "folders.junk" in run.warnings[0]


def test_a_copy_made_before_a_kill_is_found_under_new_uids(server, user, sorting):
    (run := sorting(host=NO_MOVE))()
    spam = user.receive("spam")

    def around(function):
        return function if function.__name__ != "delete_messages" else Mock(side_effect=Killed)

    with pytest.raises(Killed):
        run(around)
    server.admin("mailbox", "update", "-u", user.name, "--uid-validity", "7", "INBOX")
    user.client = server.client(user.name)
    assert run().learned == {}
    assert user.folders_of(spam) == [JUNK]


@on_both
def test_a_large_folder_is_read_in_parts(user, sorting, monkeypatch):
    monkeypatch.setattr("streamnb.transport.imap.account._UIDS_AN_ANSWER", 5)
    monkeypatch.setattr("streamnb.transport.imap.fetcher._UIDS_A_COMMAND", 5)
    assert sorting()().learned == dict.fromkeys(["ham", "spam", WORK], HISTORY)


@on_both
def test_mail_that_the_user_has_handled_is_not_moved(user, sorting):
    (run := sorting())()
    handled = [user.receive("spam", flags=[flag]) for flag in (SEEN, FLAGGED, ANSWERED)]
    opened, process = user.receive("spam"), run.process

    def meanwhile(events):
        user.mark(opened, SEEN)
        return process(events)

    run.process = meanwhile
    assert run().left == 4
    assert [user.folders_of(name) for name in (*handled, opened)] == [["INBOX"]] * 4


@on_both
def test_tagging_moves_nothing_and_learns_only_from_the_user(user, sorting):
    (run := sorting(action="tag"))()
    spam, other, work = (user.receive(kind) for kind in ("spam", "spam", "work"))
    assert len(run().filed) == 3
    assert [user.flags(spam), user.flags(work)] == [{b"$Junk"}, {b"streamnb-B=C3=BCro.2024"}]
    user.mark(spam, SEEN)
    assert run().learned == {}
    user.client.remove_flags(user.find(spam, "INBOX"), ["$Junk"])
    user.move(other, "INBOX", JUNK)
    assert run().learned == {"ham": 1, "spam": 1}
    assert user.flags(spam) == {SEEN}


def test_mail_that_comes_during_a_round_is_filed_in_it(user, sorting):
    (run := sorting())()
    received, process = [user.receive("spam")], run.process

    def meanwhile(events):
        if len(received) == 1:
            received.append(user.receive("spam"))
        return process(events)

    run.process = meanwhile
    run()
    assert [user.folders_of(name) for name in received] == [[JUNK]] * 2


def test_new_mail_has_its_turn_during_a_long_first_run(user, sorting, monkeypatch):
    monkeypatch.setattr("streamnb.transport.imap.sorter._TEACHING_SECONDS", 0)
    monkeypatch.setattr("streamnb.transport.imap.reader._CHUNK_MESSAGES", 2 * HISTORY + 6)
    run, lessons_at_verdict, received = sorting(), [], []
    process = run.process

    def meanwhile(events):
        if not received:
            received.append(user.receive("spam"))
        if events[0].label is None:
            lessons_at_verdict.append(sum(run.lessons().values()))
        return process(events)

    run.process = meanwhile
    assert run().learned.total() == 3 * HISTORY
    assert user.folders_of(received[0]) == [JUNK]
    assert lessons_at_verdict == [2 * HISTORY + 6]


def test_alike_messages_without_a_message_id_are_told_apart(user, sorting):
    (run := sorting())()
    same = {"when": datetime.now(UTC), "From": "a@b", "Subject": "alike", "Message_ID": None}
    user.receive("spam", words=WORDS["spam"].ljust(60), **same)
    user.receive("ham", words=WORDS["ham"].ljust(60), **same)
    assert run().left == 1
    assert run().learned == {}
    user.move("alike", JUNK, "INBOX")
    assert run().learned == {"ham": 1}


def test_the_senders_setting_and_sent_mail_decide_before_the_model(user, sorting):
    senders = {"keep": ["*@bank.example"], "junk": ["offers@shop.example"]}
    asked = user.receive("ham", "Sent", From="me@example.org", To="hotel@example.net")
    (run := sorting({"senders": senders}))()
    kept = [
        user.receive("spam", From="rates@bank.example"),
        user.receive("spam", From="hotel@example.net"),
        user.receive("spam", In_Reply_To=f"<{asked}@mail>"),
    ]
    failed = "mx.example.org; dmarc=fail header.from=example.net"
    forged = user.receive("spam", From="hotel@example.net", Authentication_Results=failed)
    unwanted = user.receive("ham", From="offers@shop.example")
    run()
    assert [user.folders_of(name) for name in kept] == [["INBOX"]] * 3
    assert [user.folders_of(name) for name in (forged, unwanted)] == [[JUNK]] * 2
