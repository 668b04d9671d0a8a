"""Which labels a model gets, and when."""

import random
from collections import deque
from typing import Generic, TypeVar

from streamnb.events import Prediction

T = TypeVar("T")


class Schedule(Generic[T]):
    """Passes on a seeded fraction of the labels, each after `delay` further events.

    With a `batch`, labels wait further, until a multiple of so many events has passed. The `first`
    labels all pass. With `review` or `corrections_only`, each of the others depends on its verdict.
    """

    def __init__(
        self,
        delay: int = 0,
        fraction: float = 1.0,
        seed: int = 0,
        first: int = 0,
        corrections_only: bool = False,
        batch: int = 1,
        review: bool = False,
    ) -> None:
        self.delay, self.fraction, self.seed = delay, fraction, seed
        self.first, self.corrections_only = first, corrections_only
        self.batch, self.review = batch, review
        self._labels = 0
        self._random = random.Random(seed)
        self._held: deque[tuple[int, T]] = deque()
        self._now = 0

    def passes(self) -> bool:
        """Whether the next label is one of those that the model gets."""
        self._labels += 1
        return self._random.random() < self.fraction or self._labels <= self.first

    @property
    def selective(self) -> bool:
        """Whether the latest label is to be given only if people would label its verdict."""
        return (self.review or self.corrections_only) and self._labels > self.first

    def would_label(self, prediction: Prediction, label: str) -> bool:
        if prediction["status"] == "warming_up" or "audit" in prediction:
            return True
        if self.review and prediction["status"] == "ok":
            return False
        return not self.corrections_only or prediction["label"] != label

    @property
    def is_prompt(self) -> bool:
        """Whether each label comes before the next event."""
        return self.delay == 0 and self.batch == 1

    @property
    def longest_wait(self) -> int:
        return self.delay + self.batch - 1

    def hold(self, label: T) -> None:
        self._held.append((self._now + self.delay, label))

    def step(self) -> list[T]:
        """End an event, and return the labels that are now due."""
        due, ends_batch = [], (self._now + 1) % self.batch == 0
        while ends_batch and self._held and self._held[0][0] <= self._now:
            due.append(self._held.popleft()[1])
        self._now += 1
        return due
