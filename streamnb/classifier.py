"""The model as a river classifier."""

import threading
import warnings
import zlib
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from math import ceil
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from river import base

from streamnb.config.model import Learning
from streamnb.core.mixing import is_sorted, shuffled_batches
from streamnb.events import Event, as_name
from streamnb.features.extract import Style, extract, text_names
from streamnb.features.meaning import Encoders, with_meaning
from streamnb.features.objects import as_mapping, event_of, pack_bag
from streamnb.models import registry
from streamnb.models.classic import arithmetic
from streamnb.models.classic.model import Model as Classic
from streamnb.models.counts import MAX_CLASSES
from streamnb.models.protocol import Model, by_name
from streamnb.monitoring.lookalikes import lookalikes
from streamnb.packing import CATEGORY, VECTOR

if TYPE_CHECKING:
    import pandas as pd

REMEMBERED = 100_000  # the latest lessons of an adaptive model, which `unlearn_one` can take back
PICKLE_FORMAT = 3  # the first had no number
_MOST_HELD = 10_000  # lessons that wait for the next prediction
_LEARNING = threading.Lock()  # so that several threads may still predict

Input = Mapping[Any, Any] | str | bytes


class Classifier(base.MiniBatchClassifier):
    """Naive Bayes for text, mail, categories and numbers, one event at a time.

    `x` is a text, a raw message as bytes, or a dict. In a dict, numbers are Gaussian, None is
    missing, a list is tags or a vector, and all else is a category unless `text` names it.

    Parameters
    ----------
    kind
        `adaptive`, or `classic` for textbook naive Bayes.
    alpha
        Additive smoothing (classic).
    counts
        How text is counted (classic).
    priors
        Fixed priors by class (classic). By default they are learned.
    text
        The keys of `x` that hold text.
    numbers
        `gaussian`, or `counts` where `x` maps words to how often they occur, as after `BagOfWords`.
    recency
        Follow the last few labels, where each comes right after its event (adaptive).
    encoder
        A sentence encoder for the text (adaptive): its name on the Hugging Face hub, or its folder.

    Examples
    --------
    >>> model = Classifier(kind="classic", text=["subject"])
    >>> model.learn_one({"subject": "Free money", "links": 9}, "spam")
    >>> model.learn_one({"subject": "Lunch today?", "links": 0}, "ham")
    >>> model.predict_one({"subject": "free lunch", "links": 8})
    'spam'
    >>> model.unlearn_one({"subject": "Free money", "links": 9}, "spam")
    >>> model.predict_proba_one({"subject": "free lunch", "links": 8})
    {'ham': 1.0}
    """

    def __init__(
        self,
        kind: str = "adaptive",
        alpha: float = 1.0,
        counts: Literal["multinomial", "bernoulli", "complement"] = "multinomial",
        priors: Mapping[Any, float] | None = None,
        text: list[str] | None = None,
        numbers: Literal["gaussian", "counts"] = "gaussian",
        recency: bool = False,
        encoder: str | PathLike[str] | None = None,
    ) -> None:
        if isinstance(text, str):
            raise TypeError(f"text must be a list of keys, as in text=[{text!r}]")
        self.kind, self.alpha, self.counts = kind, alpha, counts
        self.priors, self.text, self.numbers = priors, text, numbers
        self.recency, self.encoder = recency, encoder
        self._encoders = Encoders()
        self._names: dict[Any, str] = {}  # the model knows a class by a string
        self._is_loaded = False  # from an export: then those strings are the labels
        fixed = {self._name(label): prior for label, prior in (priors or {}).items()}
        settings = Learning(
            kind=kind,
            alpha=alpha,
            counts=counts,
            priors=fixed,
            recency=recency,
            encoder=self._encoder_name(),
        )
        self._model = registry.create(self._encoders.pinned(registry.newest_spec(settings)))
        self._parent: Model | None = None
        self._lessons: deque[tuple[int, int, str, bytes]] = deque(maxlen=REMEMBERED)
        self._held: list[tuple[bytes, str]] = []
        # A model of the first pickle format goes on reading its inputs as it has learned them.
        self._bags_are_text = False
        self._categories: frozenset[str] = frozenset()

    @classmethod
    def load(cls, file: str | PathLike[str], encoder: str | PathLike[str] | None = None) -> Self:
        """The model in a file of `streamnb export`. Its labels are strings.

        `encoder` says where the model's encoder is, if it is not where the worker had it.
        """
        from streamnb.store.export import read_model

        model, parent = read_model(Path(file))
        spec, both = model.spec, [model, parent] if parent else [model]
        text = text_names([field for own in both for field in own.fields])
        loaded = cls(spec.kind, spec.alpha, spec.counts, spec.priors or None, text or None)
        loaded.recency, loaded.encoder = spec.recency, encoder or spec.encoder
        loaded._model, loaded._parent, loaded._is_loaded = model, parent, True
        loaded._names = {label: label for own in reversed(both) for label in own.classes}
        return loaded

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Input, y: Hashable) -> None:
        self._learn([self._features(x)], [y])

    def learn_many(self, X: "pd.DataFrame | pd.Series", y: "pd.Series") -> None:
        """Learn the rows. `X` may also be a Series of texts. NaN is missing."""
        if len(X) != len(y):
            raise ValueError(f"there are {len(X):,} rows, and {len(y):,} labels")
        self._learn([self._features(x) for x in _rows(X)], list(y))

    def predict_proba_one(self, x: Input, **kwargs: Any) -> dict[Any, float]:
        return self._predict([self._features(x)])[0]

    def predict_proba_many(self, X: "pd.DataFrame | pd.Series") -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._predict([self._features(x) for x in _rows(X)]), index=X.index)

    def unlearn_one(self, x: Input, y: Hashable) -> None:
        """Take back `learn_one(x, y)`. Raises ValueError where it is sure that there was none."""
        self._learn_held()
        features, name = self._features(x), self._names.get(self._label(y), "")
        if isinstance(self._model, Classic):
            if not arithmetic.could_hold(self._model, features, name):
                raise ValueError(f"the model has not learned this as {y!r}")
            self._model.unlearn(features, name, bytes(16))
            return
        wanted = (zlib.crc32(features), len(features), name)
        for age, lesson in enumerate(reversed(self._lessons)):
            if lesson[:3] == wanted:
                del self._lessons[-1 - age]
                self._model.unlearn(features, name, lesson[3])
                return
        raise ValueError(f"this is not among the last {REMEMBERED:,} lessons, as {y!r}")

    def merge(self, other: "Classifier") -> None:
        """Add another classic model's lessons to this one."""
        ours, theirs = self._model, other._model
        is_alike = self._reading() == other._reading() and other is not self
        if not (is_alike and isinstance(ours, Classic) and isinstance(theirs, Classic)):
            raise ValueError("only two classic models that count words alike can be merged")
        arithmetic.merge(ours, theirs, {name: self._name(y) for y, name in other._names.items()})

    def _reading(self) -> tuple[Any, ...]:
        spec = self._model.spec
        return spec.counts, spec.hash_bits, spec.categories, self._bags_are_text

    def _learn(self, features: list[bytes], labels: Sequence[Any]) -> None:
        if any(label is None or label != label for label in labels):
            raise ValueError("a lesson needs a label, and None or NaN is no label")
        model, names = self._model, list(map(self._name, labels))
        mixes = model.needs_mixing and model.spec.version > 2 and not model.spec.recency
        if not mixes or len(self._names) > MAX_CLASSES:
            self._learn_held()
            self._teach(features, names)
            return
        for lesson in zip(features, names, strict=True):
            self._check_fit(lesson[0])
            self._held.append(lesson)
            if any(field.kind == VECTOR for field in model.new_fields(lesson[0])):
                self._learn_held()  # so that the next vector's length can be checked
        if len(self._held) >= _MOST_HELD:
            self._learn_held()

    def _learn_held(self) -> None:
        """Lessons wait until the model is needed, so that a batch that came sorted can be mixed."""
        if not self._held:
            return
        with _LEARNING:
            features, names = [f for f, _ in self._held], [name for _, name in self._held]
            if is_sorted(names):
                order = shuffled_batches(names)
                features, names = [features[at] for at in order], [names[at] for at in order]
            try:
                self._teach(features, names)
            finally:
                self._held = []

    def _teach(self, features: list[bytes], names: list[str]) -> None:
        model, start = self._model, 0
        while start < len(names):
            self._check_fit(features[start])
            stop = max(model.familiar(features, names, start, len(names)), start + 1)
            own, given = features[start:stop], names[start:stop]
            contributions = model.run(own, given, parent=self._parent).contributions
            if not isinstance(model, Classic):
                known_by = map(zlib.crc32, own), map(len, own), given
                self._lessons += zip(*known_by, contributions, strict=True)
            start = stop

    def _predict(self, features: list[bytes]) -> list[dict[Any, float]]:
        if not features:
            return []
        self._learn_held()
        for own in features:
            self._check_fit(own)
        run = self._model.run(features, [None] * len(features), parent=self._parent)
        named = (by_name(run.classes, row) for row in run.probabilities)
        # The model keeps a share for classes to come while it has only one. river wants a sum of 1.
        named = (p if len(p) > 1 else dict.fromkeys(p, 1.0) for p in named)
        return [{y: p[name] for y, name in self._names.items() if name in p} for p in named]

    def _check_fit(self, features: bytes) -> None:
        if reason := self._model.misfit(features) or (
            self._parent and self._parent.misfit(features)
        ):
            raise ValueError(reason)

    def _label(self, label: Any) -> Any:
        return as_name(label) if self._is_loaded else label

    def _name(self, label: Any) -> str:
        if (label := self._label(label)) not in self._names:
            if isinstance(label, str):
                for text in lookalikes([y for y in self._names if isinstance(y, str)], [label]):
                    warnings.warn(text, stacklevel=4)
            self._names[label] = label if self._is_loaded else str(len(self._names))
        return self._names[label]

    def _features(self, x: Input) -> bytes:
        style = Style.of(self._model.spec)
        if isinstance(x, str):
            event = Event(text=x)
        elif isinstance(x, bytes):
            event = Event(mail_base64=x)
        elif self.numbers != "counts":
            event = event_of(as_mapping(x), self.text or (), self._categories)
        elif self._bags_are_text:
            counts = sorted(as_mapping(x).items(), key=str)
            event = Event(text="".join(f"{word} " * ceil(count) for word, count in counts))
        else:
            return pack_bag(as_mapping(x), style.once)
        return extract([self._with_meaning(event)], [style])[0]

    def _with_meaning(self, event: Event) -> Event:
        specs = [model.spec for model in (self._model, self._parent) if model]
        encoders = [self._encoders.of(spec, self._encoder_name()) for spec in specs if spec.encoder]
        return with_meaning(event, list(dict.fromkeys(encoders))) if encoders else event

    def _encoder_name(self) -> str | None:
        return None if self.encoder is None else fspath(self.encoder)

    def __getstate__(self) -> dict[str, Any]:
        self._learn_held()
        dumps = {"_model": self._model.dump(), "_parent": self._parent and self._parent.dump()}
        state = self.__dict__ | dumps | {"format": PICKLE_FORMAT}
        del state["_held"], state["_encoders"]  # whose files are looked for again
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.recency, self.encoder = False, None  # which formats 1 and 2 lack
        self.__dict__.update(state, _encoders=Encoders(), _held=[])
        if (format := self.__dict__.pop("format", 1)) > PICKLE_FORMAT:
            raise ValueError(f"this Classifier was pickled in format {format}: upgrade streamnb")
        self._model = registry.load(*state["_model"])
        self._parent = registry.load(*state["_parent"]) if state.get("_parent") else None
        if format == 1:
            self._lessons, self._is_loaded = self.__dict__.pop("_receipts"), False
            self._bags_are_text = self.numbers == "counts"
            self._categories = frozenset(f.name for f in self._model.fields if f.kind == CATEGORY)


def _rows(X: Any) -> Iterator[Any]:
    if X.ndim == 1:
        yield from X
        return
    columns = list(X.columns)
    for row, present in zip(
        X.itertuples(index=False, name=None), X.notna().to_numpy(), strict=True
    ):
        yield {key: value for key, value, has in zip(columns, row, present, strict=True) if has}
