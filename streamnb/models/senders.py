"""What a model's lessons say about the senders of mail, in exact counts.

A copy of a bank's letter has all the bank's words, so no weighing of words tells the two apart. In
a model with the class `spam`, a verdict is therefore checked against who sent the message:

- Mail that failed the receiving server's check is *forged*. So is mail that fails to prove an
  address which has always proved itself. A mailing list that is known to be good is exempt.
- Mail with the name of a good sender, from somewhere else, is a *look-alike*.
- A *known sender* has sent only good mail, and proves who it is or has been imitated. With `n`
  lessons, its probability of spam is at most 1/(n+2), by Laplace's rule of succession.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamnb.models.protocol import ENOUGH, NOT_IN_FORCE, Run
from streamnb.models.spam import with_spam_at
from streamnb.models.stored import require
from streamnb.readings import FORGED, KNOWN_SENDER, LOOK_ALIKE, SPAM, Identity, Proof, identity_in

MOST_KEYS = 100_000  # a sender has up to four. Past this, the quarter with least good mail goes.
# An enum is slow to look into.
_UNCHECKED, _UNPROVEN, _PROVEN = int(Proof.UNCHECKED), int(Proof.UNPROVEN), int(Proof.PROVEN)
_FAILED, _RELAYED = int(Proof.FAILED), int(Proof.RELAYED)
_STORED = "senders"
_WORTH_SAYING = 0.1  # a lower probability of spam is left as it is
_PROVEN_LESSONS = 2  # so that one wrong label vouches for nobody

_Lessons = dict[int, int]  # by key
_Lookup = Callable[[int, int], int]  # as their `get`


class Senders:
    def __init__(self) -> None:
        self._by_class: dict[str, dict[int, int]] = defaultdict(dict)  # lessons, by key
        self._good: dict[int, int] = {}  # the same, of all classes but spam

    def follow(
        self, features: Sequence[bytes], labels: Sequence[str | None], run: Run, parent: Self | None
    ) -> None:
        """Check each verdict of a run, and then count its lesson, if any."""
        column = run.classes.index(SPAM) if SPAM in run.classes else -1
        known = _Known(self._counts(), parent._counts() if parent else None)
        for row, (identity, label) in enumerate(
            zip(map(identity_in, features), labels, strict=True)
        ):
            if identity is None:
                continue
            knows_spam = column >= 0 and run.probabilities[row][column] != NOT_IN_FORCE
            if knows_spam and run.lacking[row] <= ENOUGH:
                known.check(identity, run, row, column)
            if label is not None:
                self._count(identity, label)

    def unlearn(self, features: bytes, label: str) -> None:
        counts, identity = self._by_class.get(label, {}), identity_in(features)
        for key in _keys(identity) if identity else ():
            if key in counts:  # which it is not, if it had to make room
                _add(counts, key, -1)
                if label != SPAM:
                    _add(self._good, key, -1)

    def move(self, label: str, heir: str | None) -> None:
        """Give a class's lessons to another, or take them out."""
        for key, count in self._by_class.pop(label, {}).items():
            if label != SPAM:
                _add(self._good, key, -count)
            if heir is not None:
                self._add_lessons(heir, key, count)

    def dump(self, classes: list[str]) -> dict[str, NDArray[Any]]:
        """Rows of a class's number, a key and its count. Nothing, for a model without mail."""
        tables = [
            np.array([[number] * len(counts), list(counts), list(counts.values())], np.uint64).T
            for number, label in enumerate(classes)
            if (counts := self._by_class.get(label))
        ]
        return {_STORED: np.concatenate(tables)} if tables else {}

    def load(self, classes: list[str], arrays: Mapping[str, NDArray[Any]]) -> None:
        if (rows := arrays.get(_STORED)) is None:
            return
        require(rows.dtype == np.uint64 and rows.shape[1:] == (3,), "the senders")
        for number, key, count in rows.tolist():
            self._add_lessons(classes[number], key, count)

    def _add_lessons(self, label: str, key: int, count: int) -> None:
        _add(self._by_class[label], key, count)
        if label != SPAM:
            _add(self._good, key, count)

    def _counts(self) -> tuple[dict[int, int], dict[int, int]]:
        """Of good mail, and of spam. They follow later lessons."""
        return self._good, self._by_class[SPAM]

    def _count(self, identity: Identity, label: str) -> None:
        good, spam, counts = self._good, self._by_class[SPAM], self._by_class[label]
        for key in _keys(identity):
            counts[key] = counts.get(key, 0) + 1
            if counts is not spam:
                good[key] = good.get(key, 0) + 1
        if len(good) + len(spam) > MOST_KEYS:
            self._make_room()

    def _make_room(self) -> None:
        good, spam = self._counts()
        keys = list(good | spam)
        by_worth = [np.array([counts.get(key, 0) for key in keys]) for counts in (spam, good)]
        order = np.lexsort((np.array(keys, np.uint64), *by_worth))
        dropped = {keys[row] for row in order[: len(keys) // 4].tolist()}
        for counts in (good, *self._by_class.values()):
            for key in dropped.intersection(counts):
                del counts[key]


class _Known:
    """A layer knows its own senders and its parent's. Each of these has good and spam counts."""

    def __init__(self, counts: Sequence[_Lessons], parents: Sequence[_Lessons] | None) -> None:
        good, spam = counts
        self._good: _Lookup = good.get
        self._spam: _Lookup = spam.get
        if parents:
            self._good = lambda key, _: good.get(key, 0) + parents[0].get(key, 0)
            self._spam = lambda key, _: spam.get(key, 0) + parents[1].get(key, 0)

    def check(self, identity: Identity, run: Run, row: int, column: int) -> None:
        name, address, origin, proof = identity
        if proof == _FAILED:
            run.lacking[row] = FORGED
        elif proof == _RELAYED:
            if self._good(origin, 0) <= self._spam(origin, 0):
                run.lacking[row] = FORGED
        elif self._is_borrowed(address, identity):
            run.lacking[row] = FORGED if proof == _UNPROVEN else LOOK_ALIKE
        elif self._is_borrowed(name, identity):
            run.lacking[row] = LOOK_ALIKE
        elif (p := run.probabilities[row][column]) > _WORTH_SAYING and run.lacking[row] == ENOUGH:
            lessons = self._vouching_lessons(identity)
            if lessons and p > (most := 1 / (lessons + 2)):
                run.probabilities[row] = with_spam_at(run.probabilities[row], column, most)
                run.lacking[row] = KNOWN_SENDER

    def _is_borrowed(self, claim: int, identity: Identity) -> bool:
        """Whether good mail has had this name or address, and never from here."""
        good, origin = self._good, identity.origin
        if not good(claim, 0) or good(_from(claim, origin, identity.proof), 0):
            return False
        return not any(good(key, 0) for key in _matching(claim, identity))

    def _vouching_lessons(self, identity: Identity) -> int:
        is_imitated = self._spam(identity.name, 0) or self._spam(identity.address, 0)
        if not is_imitated and identity.proof != _PROVEN:
            return 0
        lessons = 0
        for key in _matching(identity.address, identity):
            if self._spam(key, 0):
                return 0
            lessons += self._good(key, 0)
        return lessons if is_imitated or lessons >= _PROVEN_LESSONS else 0


def _keys(identity: Identity) -> set[int]:
    name, address, origin, proof = identity
    if proof == _RELAYED:
        return {origin}
    return {name, address, _from(name, origin, proof), _from(address, origin, proof)}


def _matching(claim: int, identity: Identity) -> list[int]:
    """The keys of lessons with this claim, from the same origin and with no better proof."""
    proofs = [_UNCHECKED, _UNPROVEN]
    if identity.proof == _PROVEN:
        proofs.append(_PROVEN)
    return [_from(claim, identity.origin, proof) for proof in proofs]


def _from(claim: int, origin: int, proof: int) -> int:
    return origin ^ claim << 32 ^ proof


def _add(counts: dict[int, int], key: int, amount: int) -> None:
    if count := counts.get(key, 0) + amount:
        counts[key] = count
    else:
        del counts[key]
