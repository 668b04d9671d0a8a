"""How old lessons leave the ledger.

A learner with a window subtracts them. Any other *freezes* them once the ledger is over its limit:
they stay in the model and are added to its base, but can no longer be taken back. The lessons of
silence are frozen first, so that they never push out a label that a person may want to correct.
"""

from streamnb.core.entries import Entry
from streamnb.core.fold import Fold
from streamnb.core.learner import Learner, learn
from streamnb.core.named_model import NamedModel
from streamnb.log.records import SILENCE

# Freezing means loading and saving the base, so it is done in bulk.
_SLACK_SHARE, _MOST_SLACK = 10, 20_000


def most_entries(limit: int) -> int:
    """That a ledger holds before it is cut back to its limit."""
    return limit + min(limit // _SLACK_SHARE, _MOST_SLACK)


def entries_until_due(fold: Fold, named: NamedModel) -> int:
    """How many entries may be made, after the last of which `expire` has work to do."""
    spaces = [_window_space(named, learner) for learner in _with_window(named)]
    spaces += [_ledger_space(fold, named, learner) for learner in _freezing(fold, named)]
    return max(min(spaces, default=fold.limits.ledger_lessons) + 1, 1)


def expire(fold: Fold, named: NamedModel) -> None:
    leaving = [learner for learner in _with_window(named) if _window_space(named, learner) < 0]
    full = [
        learner for learner in _freezing(fold, named) if _ledger_space(fold, named, learner) < 0
    ]
    if not (leaving or full):
        return
    for learner in leaving:
        _subtract_before(named, learner, named.ledger.head - learner.model.spec.window)
    if full:
        freezer = _Freezer(fold, named, full)
        if fold.format > 2:
            freezer.freeze_silence_first()
        else:
            freezer.freeze_before(named.ledger.head - fold.limits.ledger_lessons)
        freezer.save()
    start, named.facts.oldest = named.facts.oldest, min(x.facts.oldest for x in named.learners())
    for page in named.ledger.pages(start, named.facts.oldest):
        named.drop(page)


def _with_window(named: NamedModel) -> list[Learner]:
    return [learner for learner in named.following if learner.model.spec.window]


def _freezing(fold: Fold, named: NamedModel) -> list[Learner]:
    """Nothing is frozen during a build or an undo, which would then miss those lessons."""
    if named.building() or fold.revisions_of(named):
        return []
    return [learner for learner in named.following if not learner.model.spec.window]


def _window_space(named: NamedModel, learner: Learner) -> int:
    return learner.model.spec.window - (named.ledger.head - learner.facts.oldest)


def _ledger_space(fold: Fold, named: NamedModel, learner: Learner) -> int:
    if fold.format > 2:
        return most_entries(_limit(fold, named)) - len(named.ledger)
    return most_entries(fold.limits.ledger_lessons) - (named.ledger.head - learner.facts.oldest)


def _limit(fold: Fold, named: NamedModel) -> int:
    """The ledger holds a window whole."""
    windows = [learner.model.spec.window for learner in named.following]
    return max(fold.limits.ledger_lessons, *windows)


def _subtract_before(named: NamedModel, learner: Learner, place: int) -> None:
    start, learner.facts.oldest, learner.unsaved = learner.facts.oldest, place, True
    for page in named.ledger.pages(start, place):
        for entry, features in zip(page, named.ledger.features_of(page), strict=True):
            if entry.label is not None:
                learner.model.unlearn(features, entry.label, entry.contributions[learner.number])


class _Freezer:
    def __init__(self, fold: Fold, named: NamedModel, learners: list[Learner]) -> None:
        self._fold, self._named = fold, named
        self._bases = {learner: learner.load_base() for learner in learners}

    def freeze_silence_first(self) -> None:
        named, ledger, facts = self._named, self._named.ledger, self._named.facts
        excess = len(ledger) - _limit(self._fold, named)
        stop = min((learner.facts.oldest for learner in _with_window(named)), default=ledger.head)
        for page in ledger.pages(max(facts.oldest, facts.oldest_silence), stop, SILENCE):
            if silent := [entry for entry in page if entry.is_silence][:excess]:
                self._add_to_bases(silent)
                named.drop(silent)
                facts.oldest_silence = silent[-1].place + 1
                if not (excess := excess - len(silent)):
                    return
        facts.oldest_silence = stop
        for page in ledger.pages(facts.oldest, stop):
            if len(page) >= excess:
                stop = page[excess - 1].place + 1
                break
            excess -= len(page)
        self.freeze_before(stop)

    def freeze_before(self, place: int) -> None:
        start = min(learner.facts.oldest for learner in self._bases)
        for page in self._named.ledger.pages(start, place):
            self._add_to_bases(page)
        for learner in self._bases:
            learner.facts.oldest = max(learner.facts.oldest, place)

    def save(self) -> None:
        for learner, base in self._bases.items():
            learner.save_base(base)

    def _add_to_bases(self, page: list[Entry]) -> None:
        parent = self._fold.under(self._named)
        for learner, base in self._bases.items():
            held = [e for e in page if e.label is not None and e.place >= learner.facts.oldest]
            list(learn(base, held, self._named.ledger.features_of(held), parent))
