"""Arithmetic on classic models. Every statistic is a sum, so it is exact."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from streamnb.models import numbers
from streamnb.models.classic import lessons
from streamnb.models.classic.model import Model
from streamnb.models.counts import NOTE, add, count_pages
from streamnb.models.evidence import words_of
from streamnb.models.fields import located
from streamnb.models.keys import key_of
from streamnb.models.moments import WEIGHT, add_exactly, exact_sums


def could_hold(model: Model, features: bytes, label: str) -> bool:
    """False if subtracting this lesson would take a count below 0, or a variance."""
    if not model.has_class(label) or model.new_fields(features) or model.misfit(features):
        return False
    s, words, index = model.statistics, words_of(features), model.classes.index(label)
    needed: Counter[int] = Counter()
    for _, slot, _, width, kind, start, stop in located(s.directory, words).tolist():
        if not width:
            needed.update(key_of(token, kind, s.spaces) for token in words[start:stop].tolist())
            continue
        if (first := numbers.row_of(s.numbers.places, slot, index)) < 0:
            return False
        for row, value in enumerate(words[start:stop].view(np.float64).tolist(), first):
            sums, count = s.numbers.sums[row].copy(), round(s.numbers.moments[row, 0, WEIGHT]) - 1
            add_exactly(sums, value, -1)
            total, squares = exact_sums(sums)
            if count < 0 or count * squares < total * total or (count == 0 and squares != 0):
                return False
    held = (add(s.counts, key, index, 0) >= count for key, count in needed.items())
    return s.lessons[index] > 0 and all(held)


def merge(model: Model, other: Model, names: Mapping[str, str]) -> None:
    """Add the lessons of `other` to `model`, where its classes have these `names`."""
    for field, place in other.fields.items():
        if model.fields.get(field, place).width != place.width:
            raise ValueError(f"the two models have vectors of different lengths in {field.name!r}")
    classes = [names[label] for label in other.classes]
    model.add_classes([label for label in classes if not model.has_class(label)])
    model.add_fields({f: own.width for f, own in other.fields.items() if f not in model.fields})
    labels = [model.classes.index(label) for label in classes]
    indexes = dict(zip(other.classes, labels, strict=True))
    model.statistics.lessons[labels] += other.statistics.lessons
    _merge_numbers(model, other, indexes)
    for field, label, total in other.totals():
        model.statistics = lessons.with_room(model.statistics, 0, 1)
        add(model.statistics.totals, model.fields[field].slot, indexes[label], total)
    _merge_counts(model, other, labels)
    for index in labels:
        lessons.sum_absent(model.statistics, index)


def _merge_numbers(model: Model, other: Model, indexes: dict[str, int]) -> None:
    for field, label, start in other.number_rows():
        (slot, _, width), s = model.fields[field], model.statistics
        ours, first = numbers.claim(s.numbers, slot, indexes[label], width, len(model.classes))
        model.statistics = s._replace(numbers=ours)
        numbers.add_rows(ours, first, other.statistics.numbers, slice(start, start + width))


def _merge_counts(model: Model, other: Model, labels: list[int]) -> None:
    slots = [model.fields[field].slot for field, place in other.fields.items() if not place.width]
    by_class = np.zeros(len(model.classes), np.int64)
    for page in count_pages(other.statistics.counts):
        owners = {key: slots[note - 1] for key, _, note in page[page[:, 1] == NOTE].tolist()}
        for label in set(page[:, 1].tolist()) - {NOTE}:
            own = page[page[:, 1] == label].tolist()
            model.statistics = s = lessons.with_room(model.statistics, len(own), 0)
            for key, _, count in own:
                lessons.count(s, owners[key], key, labels[label], count, by_class)
