"""Building a further learner over a model's ledger: a challenger, or a replacement.

A replacement has the spec of the learner that it replaces. It serves a rebuild, and mixing.
"""

from functools import partial

from streamnb.core.comparison import Comparison
from streamnb.core.learner import Learner, LearnerFacts
from streamnb.core.named_model import NamedModel
from streamnb.log.spec import ModelSpec
from streamnb.models import registry
from streamnb.models.protocol import Model


def start_challenger(named: NamedModel, spec: ModelSpec) -> None:
    """With another spec it cannot have the frozen lessons."""
    drop_challenger(named)
    like = named.learner if spec == named.model.spec else None
    named.challenger = _new_learner(named, spec)
    named.challenger.start((like or named).facts.oldest, is_mixing=False, like=like)
    named.facts.challengers += 1


def drop_challenger(named: NamedModel) -> None:
    if named.challenger:
        named.challenger.discard()
    named.challenger, named.unsaved = None, True
    named.facts.comparison, named.facts.was_promoted = Comparison.new(), False


def promote(named: NamedModel) -> None:
    """The model and its challenger change places."""
    assert named.challenger is not None
    facts, comparison = named.facts, named.facts.comparison
    named.learner, named.challenger = named.challenger, named.learner
    comparison.model, comparison.challenger = comparison.challenger, comparison.model
    facts.version += 1
    facts.challengers += 1
    facts.was_promoted = not facts.was_promoted
    named.unsaved = True


def start_replacement(named: NamedModel, learner: Learner, is_mixing: bool) -> None:
    learner.drop_replacement()
    learner.replacement = _new_learner(named, learner.model.spec)
    learner.replacement.start(learner.facts.oldest, is_mixing, learner)


def drop_replacements(named: NamedModel) -> None:
    for learner in named.following:
        learner.drop_replacement()
    named.unsaved = True


def advance(named: NamedModel, learner: Learner, work: int, parent: Model | None) -> int:
    """One slice, after which a replacement that is done takes its place. Returns the work left."""
    assert learner.facts.build is not None
    is_mixing, named.unsaved = learner.facts.build.is_mixing, True
    work = learner.advance(work, parent, partial(named.on_built, learner))
    if learner.facts.build:
        return work
    if learner is named.learner.replacement:
        replaced, named.learner = named.learner, learner
        if not is_mixing:
            named.facts.version += 1
            named.facts.relearning_was_cancelled = False
            named.facts.mixing.keep({*named.model.classes, *(parent.classes if parent else ())})
    elif named.challenger and learner is named.challenger.replacement:
        replaced, named.challenger = named.challenger, learner
    else:  # a new challenger
        return work
    replaced.replacement = None
    replaced.discard()
    return work


def _new_learner(named: NamedModel, spec: ModelSpec) -> Learner:
    facts = LearnerFacts(named.facts.learners)
    named.facts.learners += 1
    named.unsaved = True
    return Learner(named.store, named.ledger, facts, registry.create(spec))
