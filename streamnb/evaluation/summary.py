"""What `evaluate --json` prints. docs/evaluate.md defines each figure."""

from typing import Any, NotRequired, TypedDict

from streamnb.evaluation.figures import Figures


class Tally(TypedDict):
    events: int
    errors: int


class Error(TypedDict):
    """A wrong event. `probability` is that of the predicted class."""

    where: str
    id: str
    label: str
    predicted: str | None
    probability: float | None
    status: str
    meta: NotRequired[Any]


class Summary(Figures):
    baselines: dict[str, float]
    statuses: dict[str, Tally]
    audits: Tally
    repeats: Tally  # the events whose content is that of an earlier one
    precision: float | None  # of the verdicts that were ok
    precision_target: float | None
    needed_nobody: float  # the share of the events that were ok, and not marked for audit
    not_graded: dict[str, int]
    labels_given: int
    label_delay: int
    label_batch: int
    label_fraction: float
    seed: int
    first_labels: int
    corrections_only: bool
    review: bool
    wrong: list[Error] | None
