"""The programs that streamnb is measured against, each behind the same three calls.

    example = peer.prepare(event)  # an event as a dictionary, as `json.loads` gives it
    peer.predict(example)          # a probability for each class; empty if it has no idea
    peer.learn(example, label)

river and Vowpal Wabbit get a message's headers and decoded text parts; bogofilter gets it whole.
"""

import base64
import email
import math
import re
import subprocess
import tempfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import webencodings
from river import feature_extraction, forest, naive_bayes, tree

from streamnb import Classifier

Event = Mapping[str, Any]

_WORD = re.compile(r"\w+")
_WORD_COUNTS = 128


class Peer(Protocol):
    def prepare(self, event: Event) -> Any: ...
    def predict(self, example: Any) -> dict[str, float]: ...
    def learn(self, example: Any, label: str) -> None: ...


def raw_mail(event: Event) -> bytes | None:
    if "mail_base64" in event:
        return base64.b64decode(event["mail_base64"], "-_")  # either alphabet
    return event["mail"].encode() if "mail" in event else None


def text_of(event: Event) -> str:
    if (raw := raw_mail(event)) is None:
        text = event.get("text", "")
        return text if isinstance(text, str) else "\n".join(filter(None, text.values()))
    message = email.message_from_bytes(raw)
    lines = [f"{name}: {value}" for name, value in message.items()]
    for part in message.walk():
        content = part.get_payload(decode=True) if part.get_content_maintype() == "text" else None
        if isinstance(content, bytes):
            encoding = webencodings.lookup(part.get_content_charset("")) or webencodings.UTF8
            lines.append(webencodings.decode(content, encoding)[0])
    return "\n".join(lines)


class RiverText:
    """A bag of words into multinomial naive Bayes. The bag is made once for both steps."""

    def __init__(self) -> None:
        self._words = feature_extraction.BagOfWords()
        self._model = naive_bayes.MultinomialNB()

    def prepare(self, event: Event) -> Any:
        return self._words.transform_one(text_of(event))

    def predict(self, example: Any) -> dict[str, float]:
        # river divides by zero until it has learned a word
        return dict(self._model.predict_proba_one(example)) if self._model.feature_counts else {}

    def learn(self, example: Any, label: str) -> None:
        self._model.learn_one(example, label)


class RiverNumbers:
    """Gaussian naive Bayes, or another of river's classifiers, on an event's `features`."""

    def __init__(self, model: Any = None) -> None:
        self._model = naive_bayes.GaussianNB() if model is None else model

    def prepare(self, event: Event) -> Any:
        return event["features"]

    def predict(self, example: Any) -> dict[str, float]:
        return dict(self._model.predict_proba_one(example))

    def learn(self, example: Any, label: str) -> None:
        self._model.learn_one(example, label)


def river_forest(categories: list[str] | None = None) -> RiverNumbers:
    return RiverNumbers(forest.ARFClassifier(seed=1, nominal_attributes=categories))


class _RiverWords(RiverNumbers):
    """A tree needs the same fields in every event, so the words are hashed into a few counts."""

    def prepare(self, event: Event) -> Any:
        counts = dict.fromkeys(range(_WORD_COUNTS), 0)
        for word in _WORD.findall(text_of(event).lower()):
            counts[zlib.crc32(word.encode()) % _WORD_COUNTS] += 1
        return counts


def river_text_forest() -> RiverNumbers:
    return _RiverWords(forest.ARFClassifier(seed=1))


def river_tree() -> RiverNumbers:
    return RiverNumbers(tree.HoeffdingAdaptiveTreeClassifier(seed=1))


class Streamnb(RiverNumbers):
    """Our own river classifier, on an event's features, or else on its mail or text."""

    def __init__(self) -> None:
        super().__init__(Classifier())

    def prepare(self, event: Event) -> Any:
        return event.get("features") or raw_mail(event) or text_of(event)


class Boosting:
    """LightGBM with its default settings, fitted anew when it is asked after new lessons.

    From 5,000 rows on, that waits for 1,000 new ones.
    """

    def __init__(self) -> None:
        self._rows: list[list[float]] = []
        self._labels: list[str] = []
        self._codes: dict[int, dict[Any, int]] = {}  # by column of categories
        self._model: Any = None
        self._fitted = 0  # rows

    def prepare(self, event: Event) -> Any:
        row = list(event["features"].values())
        for column, value in enumerate(row):
            if not isinstance(value, int | float):
                codes = self._codes.setdefault(column, {})
                row[column] = codes.setdefault(value, len(codes))
        return row

    def predict(self, example: Any) -> dict[str, float]:
        if len(self._rows) - self._fitted >= (1000 if self._fitted >= 5000 else 1):
            self._fit()
        if self._model is None:
            return {}
        chances = self._model.booster_.predict(np.array([example]), num_threads=1)[0]
        both = [1 - chances, chances] if np.isscalar(chances) else chances
        return dict(zip(self._model.classes_.tolist(), both, strict=True))

    def learn(self, example: Any, label: str) -> None:
        self._rows.append(example)
        self._labels.append(label)

    def _fit(self) -> None:
        from lightgbm import LGBMClassifier  # only this peer needs it, from the `benchmark` extra

        self._fitted = len(self._rows)
        if len(set(self._labels)) > 1:
            self._model = LGBMClassifier(n_jobs=1, verbose=-1).fit(
                np.array(self._rows), self._labels, categorical_feature=list(self._codes)
            )


class VowpalWabbit:
    """Logistic regression on the set of words; one against all for more than two classes.

    Unlike the others, it has to be told the classes beforehand.
    """

    def __init__(self, classes: Sequence[str]) -> None:
        from vowpalwabbit import Workspace  # only this peer needs the `benchmark` extra

        self._classes, self._has_learned = list(classes), False
        many = f"--oaa {len(classes)} --probabilities -b 24" if len(classes) > 2 else "-b 22"
        self._workspace = Workspace(f"--loss_function logistic {many} --quiet")

    def prepare(self, event: Event) -> Any:
        return "| " + " ".join(dict.fromkeys(_WORD.findall(text_of(event).lower())))

    def predict(self, example: Any) -> dict[str, float]:
        if not self._has_learned:  # its tie would count as a guess, which the others do not make
            return {}
        answer = self._workspace.predict(example)
        if len(self._classes) == 2:
            answer = [1 / (1 + math.exp(answer)), 1 / (1 + math.exp(-answer))]
        return dict(zip(self._classes, answer, strict=True))

    def learn(self, example: Any, label: str) -> None:
        index, self._has_learned = self._classes.index(label), True
        self._workspace.learn(f"{index + 1 if len(self._classes) > 2 else 2 * index - 1} {example}")


class Bogofilter:
    """The program `bogofilter`, with a word list of its own, for the classes spam and ham."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._has_learned = False

    def prepare(self, event: Event) -> Any:
        return raw_mail(event) or b"\n" + text_of(event).encode()

    def predict(self, example: Any) -> dict[str, float]:
        if not self._has_learned:
            return {}
        spam = float(self._run("-TT", example))
        return {"ham": 1 - spam, "spam": spam}

    def predict_many(self, examples: Sequence[bytes]) -> list[dict[str, float]]:
        if not self._has_learned:
            return [{} for _ in examples]
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, str(at)) for at in range(len(examples))]
            for file, example in zip(files, examples, strict=True):
                file.write_bytes(example)
            told = self._run("-bTT", b"".join(bytes(file) + b"\n" for file in files))
        # A file that looks like a mailbox gets a line for each message. The first is its own.
        by_file = dict(line.rsplit(maxsplit=1) for line in reversed(told.splitlines()))
        return [{"ham": 1 - (p := float(by_file[bytes(file)])), "spam": p} for file in files]

    def learn(self, example: Any, label: str) -> None:
        self._run("-s" if label == "spam" else "-n", example)
        self._has_learned = True

    def _run(self, flag: str, message: bytes) -> bytes:
        command = ["bogofilter", "-C", "-d", self._folder.name, "--db-transaction=no", flag]
        done = subprocess.run(command, input=message, capture_output=True)
        if done.returncode > 2:  # 0, 1 and 2 are its verdicts
            raise RuntimeError(f"bogofilter failed: {done.stderr.decode(errors='replace')}")
        return done.stdout
