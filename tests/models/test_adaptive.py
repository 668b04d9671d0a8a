"""The adaptive model's kernels against the formulas of docs/model.md, written plainly."""

import math
import random
import struct
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import softmax

from streamnb import Classifier
from streamnb.events import Event
from streamnb.features.extract import Style, terms
from tests.models.driving import Driven


class Version(NamedTuple):
    number: int
    half_lives: tuple[float, ...]
    prior_weight: float
    text_weights: list[float]
    softer: float
    longest_step: float
    noise: float
    first_weight: float


SECOND = Version(2, (math.inf, 200, 10), 0.15, [0.75, 0.55], 0.5, 2, 3e-5, 0.4)
THIRD = Version(3, (math.inf,), 0.1, [0.6, 1], 1, 1, 5e-6, 0.25)


class Plain:
    """For events that all have the same fields. In version 3, for text: see test_nearest.py."""

    def __init__(self, version):
        self.version = version
        self.lessons = []  # class, numbers, and the clock when it came, or None
        self.counts = defaultdict(Counter)  # by token and class
        self.weight, self.tokens = Counter(), Counter()  # by class
        self.w = self.P = None
        self.clock = self.returns = self.run = 0
        self.wrong, self.all, self.surprise = Counter(), Counter(), 0

    def classes(self):
        return sorted({label for label, _, _ in self.lessons})

    def token_sets(self, x):
        """Each with its scale and its two first weights."""
        values = [(k, struct.pack(">d", v).hex()[:4]) for k, v in self.numbers(x).items()]
        if "plan" in x:
            values = [(k, int(bits, 16) >> 2) for k, bits in values] + [("plan", x["plan"])]
            pairs = [(a, b) for at, a in enumerate(values) for b in values[at : at + 4]]
            yield pairs, 1 / math.sqrt(len(pairs) + 1), [0.15, 0.15]
            yield [("plan", x["plan"])], 1 / math.sqrt(2), [0.5, 0.5]
        for field in terms(Event(text={"body": x.get("body")}), Style(True, True)):
            yield (
                [token % 2**22 for token, _ in field],
                0.4 / math.sqrt(len(field) + 3),
                self.version.text_weights,
            )

    def numbers(self, x):
        return {name: x[name] for name in sorted(x) if isinstance(x[name], float)}

    def left(self, when, half_life):
        if half_life == math.inf:
            return 1
        return 0 if when is None else 0.5 ** ((self.clock - when) / half_life)

    def evidence(self, x):
        """A row for each source, and the sources' first weights."""
        classes, rows, first = self.classes(), [], []
        for half_life in self.version.half_lives:
            left = np.array(
                [[self.left(t, half_life) * (y == c) for y, _, t in self.lessons] for c in classes]
            )
            rows.append(np.log(left.sum(1) + 0.01))
            for name, value in self.numbers(x).items():
                seen = np.array([numbers[name] for _, numbers, _ in self.lessons])
                rows.append(self.student(left, seen, value))
            first += [
                w * (half_life == math.inf)
                for w in [self.version.prior_weight] + [0.3] * len(self.numbers(x))
            ]
        rows.append([label == self.lessons[0][0] for label in classes])
        first.append(0)
        K, n = max(len(classes), 2), np.array([self.weight[c] for c in classes])
        m = np.array([self.tokens[c] for c in classes]) * n.sum() / self.tokens.total()
        rates = math.sqrt(8 * K + 9) * (n.sum() / K + 0.2) / np.sqrt((n + 0.2) * (m + 0.2))
        if self.version is THIRD:
            rates *= math.sqrt((3 * K + 3) / (8 * K + 9)) * (n.sum() / K + 0.2) ** 0.25
            rows.append(np.log(n + 0.2))
            first.append(-0.25)
        for tokens, scale, weights in self.token_sets(x):
            both = np.zeros((2, len(classes)))
            for u in (rates * [self.counts[token][c] for c in classes] for token in tokens):
                if u.any():
                    both += math.log1p(u.sum()) * np.array([u / u.sum(), (u / u.sum()) ** 16])
            rows += list(scale * both)
            first += weights
        return np.array(rows), np.array(first)

    def student(self, left, seen, value):
        overall = np.average(seen, weights=left.sum(0))
        pooled = np.average((seen - overall) ** 2, weights=left.sum(0))
        means = left @ seen / left.sum(1)
        v = ((left * (seen - means[:, None]) ** 2).sum(1) + pooled) / (left.sum(1) + 1)
        density = -0.5 * np.log(v) - 2.5 * np.log1p((value - means) ** 2 / (4 * v))
        return np.maximum(density - density.max(), -4)

    def scores(self, x):
        rows, first = self.evidence(x)
        if self.w is None:
            self.w, self.P = first, 0.5 * np.eye(len(first))
        return rows, self.w @ rows

    def predict(self, x):
        behind = (scores := self.scores(x)[1]).max() - scores
        if self.version is THIRD:
            excess = np.maximum(behind - 10, 0)
            behind += 12 * excess / (12 + excess) - excess
        return dict(zip(self.classes(), softmax(-behind), strict=True))

    def learn(self, x, y):
        classes = self.classes()
        if not self.lessons or y != self.lessons[-1][0]:
            self.run, self.returns = 0, self.returns + (y in classes)
        self.run += 1
        if not self.returns:
            weight = self.version.first_weight / math.sqrt(
                1 + sum(label == y for label, _, _ in self.lessons)
            )
        elif y not in classes:
            weight = 1
        else:
            (rows, scores), own = self.scores(x), classes.index(y)
            rivals, trust = len(classes) - 1, self.returns / (self.returns + self.run)
            news = 1
            if self.version is THIRD:
                share = np.mean([label == y for label, _, _ in self.lessons])
                news = 1 / (1 + ((self.run - 1) * -math.log(share) / 4) ** 2)
            trust *= news
            overall = (self.wrong.total() + 0.3) / (self.all.total() + 20)
            p, a, b = self.doubt(scores, own, trust)
            self.step(rows, scores, own, trust, (a, b / rivals**2))
            belief = max(p * a / (p * a + (1 - p) * b), np.clip(0.004 / overall, 0.1, 1))
            weight = 1 - softmax(scores / (2 + self.version.softer / rivals))[own]
            weight = min(weight, 1 - 0.4 / rivals) * belief * (1 + news) / 2 * (weight > 0.03)
        weight = int(weight * 2**16) / 2**16
        self.weight[y] += weight
        for tokens, _, _ in self.token_sets(x):
            self.tokens[y] += weight * len(tokens)
            for token in tokens:
                self.counts[token][y] += weight
        is_news = "body" not in x or self.run == 1
        self.clock += is_news
        self.lessons.append((y, self.numbers(x), self.clock if is_news else None))

    def doubt(self, scores, own, trust):
        """p, a and b. It also counts the label as wrong, in part."""
        classes, p = self.classes(), softmax(scores)[own]
        rates = np.clip([(self.wrong[c] + 0.3) / (self.all[c] + 20) for c in classes], 0.001, 0.25)
        others = np.insert(softmax(np.delete(scores, own)), own, 0)
        blame, calm = others * rates / (len(classes) - 1), 1 / (1 + (self.surprise / 0.3) ** 4)
        known = sum(label == classes[own] for label, _, _ in self.lessons)
        a, b = np.array([1, 0]) + calm * known / (known + 15) * np.array([-rates[own], blame.sum()])
        r = p**1.5 * a / (p**1.5 * a + (1 - p) ** 1.5 * b)
        for label, share in zip(classes, blame / blame.sum(), strict=True):
            for sums in (self.wrong, self.all):
                sums[label] += trust * calm * ((1 - r) * share - sums[label] / 2000)
        self.all[classes[own]] += trust * calm * r
        self.surprise += 0.17 * (1 - p - self.surprise)
        return p, a, b

    def step(self, rows, scores, own, trust, chances):
        p, rivals = softmax(scores)[own], softmax(np.delete(scores, own))
        lead = rows[:, own] - np.delete(rows, own, axis=1) @ rivals
        a, b = chances
        q = p * a + (1 - p) * b
        spread, h = self.P @ lead, trust * (p * (1 - p) * (a - b)) ** 2 / (q * (1 - q))
        v = lead @ spread
        self.w = self.w + spread * min(
            trust * (p * a / q - p) / (1 + h * v), self.version.longest_step / v
        )
        self.P -= np.outer(spread, spread) * h / (1 + h * v)
        self.P += np.diag(self.version.noise * (self.P.diagonal() < 0.5))


def stream(count, classes, with_text):
    """It starts sorted by class, and gains its last class half way."""
    chance = random.Random(3)
    for at in range(count):
        y = at // 3 if at < 6 else chance.randrange(classes - (classes > 2 and at < count // 2))
        x = {f"x{n}": chance.gauss(y * n / 3, 1) for n in range(4)}
        x["plan"] = chance.choice(["free", "pro", f"plan {y}"])
        words = (f"{chance.choice(['any', 'topic' + 'abcde'[y]])}{n}" for n in range(6))
        words = [*words, f"only{at}"]  # so that no text is a copy of a corrected one
        yield x | ({"body": " ".join(words)} if with_text else {}), y


@pytest.mark.parametrize(
    ("version", "fields"), [(SECOND, "all"), (SECOND, "values"), (THIRD, "text")]
)
@pytest.mark.parametrize("classes", [2, 5])
def test_the_kernels_follow_the_formulas(classes, version, fields):
    driven, plain = Driven(version=version.number), Plain(version)
    for at, (x, y) in enumerate(stream(150, classes, with_text=fields != "values")):
        x = {"body": x["body"]} if fields == "text" else x
        event = {"features": {name: x[name] for name in x if name != "body"}}
        event |= {"text": {"body": x["body"]}} if "body" in x else {}
        [(probabilities, _, _)] = driven.run([event], [str(y)])
        if at >= 6:
            assert probabilities == pytest.approx(plain.predict(x), abs=1e-3), at
        plain.learn(x, str(y))


def test_folders_that_are_taught_one_after_the_other_do_not_favour_the_last():
    lessons = [(x["body"], y) for x, y in stream(900, 2, with_text=True)]
    taught, asked = sorted(lessons[:600], key=lambda lesson: lesson[1]), lessons[600:]
    model = Classifier()
    for lesson in taught:
        model.learn_one(*lesson)
    assert sum(model.predict_one(text) != y for text, y in asked) <= 9
