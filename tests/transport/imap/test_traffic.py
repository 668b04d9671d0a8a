"""Refusals, and what a round costs."""

import itertools
from datetime import UTC, datetime

import pytest

from streamnb.errors import StreamnbError
from streamnb.transport.imap.account import Account
from streamnb.transport.imap.login import log_in
from streamnb.transport.imap.loop import first_login, rounds
from streamnb.transport.imap.voice import Voice
from tests.transport.imap.stand_in import HANG_UP, uids
from tests.transport.imap.user import HISTORY, JUNK, SEEN, WORK, on_both

THROTTLED = "BAD Request is throttled. Suggested Backoff Time: 91500 milliseconds"


def once(run):
    with run.sorter() as sorter:
        [done] = rounds(sorter, None, once=True)
    return done


def refusing(word, answer, times):
    """The first so many commands with that word."""
    count = itertools.count()
    return lambda folder, command: word in command and next(count) < times and answer


@pytest.mark.parametrize("word", ["LIST", "EXAMINE", "SEARCH", "HEADER", "BODY.PEEK[]", "MOVE"])
def test_a_passing_refusal_is_told_and_tried_again(user, provider, sorting, pauses, word):
    (run := sorting(**provider.settings()))()
    for answer, waits in {"NO [UNAVAILABLE] Later": [1, 2], THROTTLED: [91.5, 91.5]}.items():
        spam, provider.refuse = user.receive("spam"), refusing(word, answer, 2)
        run()
        assert (user.folders_of(spam), pauses) == ([JUNK], waits)
        assert answer.partition(" ")[2] in run.warnings.pop()
        pauses.clear()


def test_a_login_that_is_throttled_waits_as_long_as_it_is_asked_to(provider, sorting, pauses):
    provider.refuse, run = refusing("AUTHENTICATE", THROTTLED, 2), sorting(**provider.settings())
    assert first_login(run.settings.imap, Voice(run.warnings.append)) is None
    assert once(run).first
    assert pauses == [91.5, 91.5]


@pytest.mark.parametrize("answer", ["NO [UNAVAILABLE] Later", "NO Not now", THROTTLED])
def test_a_move_that_stays_refused_is_made_by_a_later_run(user, provider, sorting, pauses, answer):
    (run := sorting(**provider.settings()))()
    spam, provider.refuse = user.receive("spam"), refusing("MOVE", answer, 100)
    if answer == THROTTLED:
        with pytest.raises(StreamnbError, match="throttled"):
            once(run)
    else:
        assert once(run).left == 1
    provider.refuse = lambda folder, command: None
    once(run)
    assert user.folders_of(spam) == [JUNK]
    assert provider.downloads() == 3 * HISTORY + 1


@pytest.mark.parametrize("word", ["FETCH", "BODY.PEEK[]"])
@pytest.mark.parametrize("answer", ["NO The message could not be converted", HANG_UP])
def test_unreadable_messages_cost_no_other_one(user, provider, sorting, pauses, word, answer):
    def refuse(folder, command):
        return word in command and {2, 3, 7, 11}.intersection(uids(command)) and answer

    provider.refuse, provider.errors_allowed = refuse, 10
    run = sorting(**provider.settings())
    assert once(run).learned == dict.fromkeys(["ham", "spam", WORK], HISTORY - 4)
    assert any(warning.startswith("cannot read") for warning in run.warnings)
    spam = user.receive("spam")
    once(run)
    assert user.folders_of(spam) == [JUNK]
    provider.refuse = lambda folder, command: None
    assert once(run).learned == dict.fromkeys(["ham", "spam", WORK], 4)


@on_both
def test_an_idle_round_is_a_few_commands(user, provider, sorting):
    for number in range(10):
        user.client.create_folder(f"Project{number}")
    (run := sorting(**provider.settings()))()
    with run.sorter() as sorter, log_in(run.settings.imap) as client:
        sorter.round(account := Account(client, run.warnings.append))
        provider.commands.clear()
        account.wait(0.01)
        sorter.round(account)
        names = [command.split()[0] for command in provider.commands]
    assert names == ["EXAMINE", "IDLE", "LIST", "EXAMINE"]


@on_both
def test_a_message_is_downloaded_once_and_only_if_it_matters(user, provider, sorting):
    user.receive("spam", "Corbeille"), user.receive("ham", "Sent")
    (run := sorting(**provider.settings()))()
    ham, spam = user.receive("ham"), user.receive("spam")
    run()
    user.mark(ham, SEEN)
    user.move(spam, JUNK, "INBOX")
    assert run().learned == {"ham": 2}
    user.move(ham, "INBOX", WORK)
    user.move("work002x", WORK, JUNK)
    assert run().learned == {WORK: 1, "spam": 1}
    assert provider.downloads() == 3 * HISTORY + 2


def test_a_message_that_the_worker_has_forgotten_is_downloaded_again(user, sorting):
    (run := sorting({"limits": {"pending_events": 1}}))()
    first, *_ = [user.receive("ham") for _ in range(4)]
    run()
    user.move(first, "INBOX", WORK)
    assert run().learned == {WORK: 1}
    assert run.lessons()[WORK] == HISTORY + 1


def test_the_budget_goes_to_the_newest_mail_and_spares_new_mail(user, sorting, monkeypatch):
    oldest = datetime(2020, 1, 1, tzinfo=UTC)
    user.client.create_folder("Old")
    for _ in range(3):
        user.receive("odd", "Old", when=oldest, words="long " * 2000)
    run = sorting(daily_megabytes=0.0205)
    first = run()
    assert first.learned == dict.fromkeys(["ham", "spam", WORK], HISTORY) | {"Old": 1}
    spam = user.receive("spam", words="cheap pills casino winner claim prize " * 300)
    assert (first.waiting, run().waiting) == (2, 2)
    assert user.folders_of(spam) == [JUNK]
    monkeypatch.setattr("streamnb.transport.imap.fetcher._today", lambda: 1)
    assert run().learned == {"Old": 2}
