"""How the versions of the arithmetic differ. A version that was released never changes."""

from typing import NamedTuple

from streamnb.log.spec import ModelSpec
from streamnb.packing import CATEGORY, NUMBER, TAGS, TEXT, VECTOR


class Rules(NamedTuple):
    version: int
    recency: bool = True  # whether priors and numbers also have short time scales
    keener: float = 0.0  # see `tokens.set_rates`
    first_weight: float = 0.4  # see `lessons.sorted_weight`
    temperature: float = 2.0  # see `lessons.weight_of`, also for the next two
    softer: float = 0.0
    lighter: float = 0.0
    first_variance: float = 0.6  # of the combiner's weights
    value_variance: float = 0.6  # of those for one number or category
    longest_step: float = 1.5  # of the combiner, in log odds
    noise: float = 3e-5  # see `combiner.step`
    long_run: float = 0.0  # see order.py


_RULES_2 = Rules(
    version=2,
    keener=9.0,
    softer=0.5,
    lighter=0.4,
    first_variance=0.5,
    value_variance=0.5,
    longest_step=2.0,
)
_RULES_3 = _RULES_2._replace(
    version=3,
    first_weight=0.25,
    softer=1.0,
    value_variance=0.025,
    longest_step=1.0,
    noise=5e-6,
    long_run=4.0,
)

# The combiner's inputs with their first weights: those of a field of each kind, and of no field.
FirstWeights = dict[int | str, dict[str, float]]
PRIOR, PAIRS, BIAS, NEAREST = "(prior)", "(value pairs)", "(bias)", "(nearest lessons)"
NEAREST_VECTORS = "(nearest vectors)"
_SHORT_SCALES = {"200 lessons": 0.0, "10 lessons": 0.0}
_WEIGHTS_1: FirstWeights = {
    PRIOR: {"for ever": 0.3} | _SHORT_SCALES,
    PAIRS: {"shared": 0.15, "exclusive": 0.15},
    BIAS: {},
    NUMBER: {"for ever": 0.3} | _SHORT_SCALES,
    CATEGORY: {"shared": 0.5, "exclusive": 0.5},
    TAGS: {"shared": 0.5, "exclusive": 0.5},
    TEXT: {"shared": 0.5, "exclusive": 0.7},
    VECTOR: {"direction": 0.4, "distance": 0.3},
}
_WEIGHTS_2: FirstWeights = _WEIGHTS_1 | {
    PRIOR: {"for ever": 0.15} | _SHORT_SCALES,
    BIAS: {"first class": 0.0},
    TEXT: {"shared": 0.75, "exclusive": 0.55},
}
_WEIGHTS_3: FirstWeights = _WEIGHTS_2 | {
    PRIOR: {"for ever": 0.1} | _SHORT_SCALES,
    BIAS: {"first class": 0.0, "weight of lessons": -0.25},
    NUMBER: {"for ever": 0.1} | _SHORT_SCALES,
    CATEGORY: {"shared": 0.2, "exclusive": 0.2},
    TEXT: {"shared": 0.6, "exclusive": 1.0},
    NEAREST: {"votes": 0.5, "closest": 0.5, "fresh votes": 0.0},
    NEAREST_VECTORS: {"votes": 0.5, "closest": 0.5, "fresh votes": 0.0, "blend": 0.0},
}


def rules_of(spec: ModelSpec) -> Rules:
    newest = _RULES_3._replace(recency=spec.recency)
    return {1: Rules(version=1), 2: _RULES_2, 3: newest}[spec.version]


def first_weights_of(rules: Rules) -> FirstWeights:
    inputs = {1: _WEIGHTS_1, 2: _WEIGHTS_2, 3: _WEIGHTS_3}[rules.version]
    if rules.recency:
        return inputs
    return inputs | {owner: {"for ever": inputs[owner]["for ever"]} for owner in (PRIOR, NUMBER)}
