"""A label that is only inferred never overrules the model, and an act can withdraw it."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.transport.imap.user import ANSWERED, HISTORY, JUNK, SEEN, WORDS, WORK, on_both

NEW_KIND = "your parcel awaits customs fee"  # spam that is like nothing before it


@on_both
@pytest.mark.parametrize("then", [None, "Archive", "Corbeille"])
def test_spam_that_is_opened_does_not_become_good_mail(user, sorting, then):
    user.client.create_folder("Archive")
    (run := sorting())()
    opened = [user.receive("spam", flags=[SEEN]), user.receive("odd", words=NEW_KIND)]
    run()
    user.mark(opened[1], SEEN)
    run()
    for name in opened if then else ():
        user.move(name, "INBOX", then)
    user.receive("spam", "Archive", [SEEN])  # between two rounds
    run()
    assert run.lessons()["ham"] == HISTORY


@on_both
def test_deleting_withdraws_an_inferred_label_and_no_other(user, sorting):
    (run := sorting())()
    read, answered = user.receive("ham", flags=[SEEN]), user.receive("ham", flags=[ANSWERED])
    rescued = user.receive("spam")
    run()
    user.move(rescued, JUNK, "INBOX")
    run()
    assert run.lessons()["ham"] == HISTORY + 3
    for name in (read, answered, rescued):
        user.move(name, "INBOX", "Corbeille")
    user.remove("ham000x", "INBOX")
    assert run().withdrawn == 2
    assert run.lessons()["ham"] == HISTORY + 1
    user.move(read, "Corbeille", "INBOX")
    assert run().learned == {"ham": 1}


@on_both
def test_nothing_is_filed_until_good_mail_is_known_even_if_it_is_all_deleted(newcomer, sorting):
    user = newcomer
    user.live_through_history({"spam": JUNK, "work": WORK})
    run = sorting()
    assert run().lacking == ["ham"]
    early = [user.receive("spam"), user.receive("work")]
    for _ in range(HISTORY):
        user.receive("ham")
    assert not run().filed
    user.mark("ham", SEEN)
    user.move("ham", "INBOX", "Corbeille")
    assert run().learned == {"ham": HISTORY}
    spam, ham = user.receive("spam"), user.receive("ham")
    run()
    assert [user.folders_of(n) for n in (spam, ham, *early)] == [[JUNK], *[["INBOX"]] * 3]


def test_filing_starts_for_someone_who_sorts_all_good_mail_into_folders(newcomer, sorting):
    newcomer.live_through_history({"spam": JUNK, "work": WORK})
    (run := sorting())()
    early = [newcomer.receive("work") for _ in range(5)]
    assert not run().filed
    for name in early:
        newcomer.move(name, "INBOX", WORK)
    newcomer.receive("work")
    assert [verdict.folder for verdict in run().filed] == [WORK]


def test_nothing_is_filed_until_spam_is_known(newcomer, sorting):
    newcomer.live_through_history({"ham": "INBOX", "work": WORK})
    (run := sorting())()
    newcomer.receive("work")
    done = run()
    assert (done.filed, done.lacking) == ([], ["spam"])


@on_both
def test_what_was_answered_is_good_wherever_it_went(user, sorting):
    user.receive("odd", "Corbeille", [ANSWERED], words="a word from the landlord")
    (run := sorting())()
    assert run.lessons()["ham"] == HISTORY + 1
    unflagged = user.receive("odd", words=NEW_KIND)
    run()
    reference = f"<{unflagged}@mail>"
    user.receive("ham", "Sent", In_Reply_To=reference, Auto_Submitted="auto-replied")
    user.receive("ham", "Sent", In_Reply_To=reference, Subject="Fwd: is this spam?")
    assert run().learned == {}
    user.receive("ham", "Sent", In_Reply_To=reference)
    assert run().learned == {"ham": 1}
    user.receive("spam", when=datetime.now(UTC) + timedelta(minutes=1), Message_ID=reference)
    assert run().learned == {}


def test_the_model_is_asked_as_it_is_when_the_message_is_read(user, sorting):
    (run := sorting())()
    campaign = [user.receive("ham", words=f"{WORDS['ham']} {NEW_KIND}") for _ in range(7)]
    run()
    user.mark(campaign[0], SEEN)
    assert run().learned == {"ham": 1}
    for name in campaign[:-1]:
        user.move(name, "INBOX", JUNK)
    user.mark(campaign[-1], SEEN)
    assert run().learned == {"spam": 6}


def test_old_unread_spam_that_is_opened_later_is_not_history(user, sorting):
    old = user.receive("spam")
    (run := sorting())()
    user.mark(old, SEEN)
    assert run().learned == {}
