"""What `streamnb imap` says. Only a first run and a dry run show subjects: the rest is a log."""

import math
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable

from streamnb.cli.common import printable, show_rows
from streamnb.evaluation.tables import count, percent
from streamnb.transport.imap.notes import HAM, SPAM
from streamnb.transport.imap.round import Round, Verdict
from streamnb.transport.imap.sorter import Sorter

_PROGRESS_SECONDS = 10
_MANY, _SHOWN = 100, 20
_ONE_AT_A_TIME = threading.Lock()  # each account reports from a thread of its own
_LACKING = {
    HAM: "too little good mail (ham) is known. It is learned from what you read in INBOX, "
    "archive or answer.",
    SPAM: "too little spam is known. Move spam to Junk, and it is learned from there.",
}


class Progress:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._said: dict[str, float] = {}

    def __call__(self, verb: str, done: int, total: int) -> None:
        is_time = time.monotonic() >= self._said.get(verb, -math.inf) + _PROGRESS_SECONDS
        if _MANY <= done < total and is_time:
            self._say(f"{verb} {done:,} of {total:,} messages")
            self._said[verb] = time.monotonic()


class Reporter:
    """For one account. `prefix` names it, where there are several."""

    def __init__(self, sorter: Sorter, prefix: str, always: bool) -> None:
        """Without `always`, a round in which nothing happened is passed over."""
        self._sorter, self._prefix, self._always = sorter, prefix, always
        self._would, self._waiting = sorter.dry_run, 0

    def __call__(self, done: Round) -> None:
        with _ONE_AT_A_TIME:
            self._lessons(done)
            if done.first or self._would:
                self._trial(done)
            self._new_mail(done)
            if self._would:
                self._print("This was a dry run: neither the account nor the state was changed.")
            sys.stdout.flush()

    def _lessons(self, done: Round) -> None:
        for old, new in done.renamed:
            fate = f"is now {new}, with its lessons" if new else "is no longer a class"
            self._print(f"The folder {old} {fate}.")
        if done.withdrawn:
            verb = "Would withdraw" if self._would else "Withdrew"
            self._print(f"{verb} {count(done.withdrawn, 'lesson')} that no act of yours bears out.")
        if lessons := done.learned:
            verb = "Would learn" if self._would else "Learned"
            classes = ", ".join(f"{label} {n:,}" for label, n in lessons.most_common(_SHOWN))
            more = ", ..." * (len(lessons) > _SHOWN)
            self._print(f"{verb} {count(lessons.total(), 'message')}: {classes}{more}")
        if done.waiting and (lessons or not self._waiting):
            budget = f"{self._sorter.account.daily_megabytes:g} MB (imap.daily_megabytes)"
            waiting = count(done.waiting, "older message")
            self._print(f"Today's budget of {budget} leaves {waiting} for another day.")
        self._waiting = done.waiting

    def _trial(self, done: Round) -> None:
        if not (self._sorter.voice.stop() or done.lacking):  # or its figures would promise too much
            _history(Counter((m.taught, m.guess) for m in self._sorter.notes.messages.values()))
        if done.previewed:
            print(
                "\nMail that was in INBOX before the first run stays. Were it new, it would go to:"
            )
            _verdicts(done.previewed[:_SHOWN])
            if more := len(done.previewed[_SHOWN:]):
                print(f"and {more:,} more")
        print()

    def _new_mail(self, done: Round) -> None:
        tags = self._sorter.account.action == "tag"
        if self._would and done.filed:
            _verdicts(done.filed)
        for id, _, target, _ in () if self._would else done.filed:
            self._print(f"Tagged {id} with {target}" if tags else f"Filed {id} in {target}")
        if self._always or done.first or done.left:
            filed, left = "tagged" if tags else "filed", "left"
            if self._would:
                filed, left = f"would be {filed}", "would stay"
            self._print(f"New mail: {len(done.filed):,} {filed}, {done.left:,} {left} in INBOX.")
        for kind in done.lacking:
            self._print(f"Nothing is filed yet: {_LACKING[kind]}")
        if done.needs:
            wanted = " and ".join(sorted(done.needs))
            self._print(f"The model is warming up: to file that mail, it needs more {wanted}.")

    def _print(self, line: str) -> None:
        print(printable(self._prefix + line))


def _history(pairs: Counter[tuple[str | None, str | None]]) -> None:
    """`pairs` are of the user's class, and the class that the message would have been filed as."""
    rows: dict[str, Counter[str]] = {}
    for (label, guess), number in pairs.items():
        if label and guess:
            outcome = "right" if guess == label else "left" if guess == HAM else "wrong"
            rows.setdefault(label, Counter())[outcome] += number
    if not rows:
        return
    total = sum(rows.values(), Counter[str]())
    print("\nOn this account's own mail, newest first, each predicted before it was learned:")
    shown = [*sorted(rows.items(), key=lambda row: -row[1].total())[:_SHOWN], ("(all)", total)]
    cells = [
        [label, *(f"{n:,}" for n in (its.total(), its["right"], its["left"], its["wrong"]))]
        for label, its in shown
    ]
    show_rows([["Class", "Messages", "Right", "Left in INBOX", "Filed wrongly"], *cells], words=[0])
    junked = sum(
        n for (label, guess), n in pairs.items() if guess == SPAM and label not in (None, SPAM)
    )
    filed = sum(n for (label, guess), n in pairs.items() if label and guess not in (None, HAM))
    print(
        f"Accuracy {percent(total['right'] / total.total())}. It would have filed {filed:,}, "
        f"{total['wrong']:,} of them wrongly, and junked {count(junked, 'good message')}.\n"
        "Ham is mail that belongs in INBOX. A higher model.confidence files less, and errs less."
    )


def _verdicts(verdicts: list[Verdict]) -> None:
    rows = [[verdict.folder, verdict.subject[:70] or verdict.id] for verdict in verdicts]
    show_rows([["Folder", "Subject"], *rows], words=[0, 1])
