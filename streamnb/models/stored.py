"""Statistics as named arrays, and back. What is loaded may be damaged, or made to do harm."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.jit import Ints
from streamnb.models import counts, numbers
from streamnb.models.counts import KEY_SHIFT, Counts
from streamnb.models.numbers import Numbers
from streamnb.packing import KIND_NAMES, LENGTH_BITS, NUMBER, VECTOR, Field

Arrays = Mapping[str, NDArray[Any]]

LAYOUT = 2  # of a dump. The first had no number.
_DERIVED = ("directory", "first_variances", "homes", "inputs")
_OF_ANY_LENGTH = ("index", "cells", "moments", "sums", "levels", "table")
_OF_ANY_SHAPE = ("shelf.lessons", "shelf.values", "shelf.codes", "shelf.lengths")
_LARGEST = 1e150
_FIRST_KEY_SHIFT = 36


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"the model is damaged: {what}")


def arrays_of(part: Any, prefix: str = "") -> dict[str, NDArray[Any]]:
    """Without their spare space. They are not copies."""
    if isinstance(part, Counts | Numbers):
        part = counts.trimmed(part) if isinstance(part, Counts) else numbers.trimmed(part)
    arrays: dict[str, NDArray[Any]] = {}
    for name, own in zip(part._fields, part, strict=True):
        if isinstance(own, tuple):
            arrays |= arrays_of(own, f"{prefix}{name}.")
        elif isinstance(own, np.ndarray) and name not in _DERIVED:
            arrays[prefix + name] = own
    return arrays


def names_in(facts: Mapping[str, Any]) -> tuple[list[str], dict[Field, int]]:
    """The classes, and the fields with their widths."""
    require(facts.get("layout", LAYOUT) == LAYOUT, "its layout is unknown; upgrade streamnb")
    classes, widths = list(facts["classes"]), {}
    for kind, name, width, *_ in facts["fields"]:
        width = width if "layout" in facts else int(kind == NUMBER)
        require(
            type(kind) is type(width) is int and kind in range(len(KIND_NAMES)), "a field's kind"
        )
        fits = 0 < width < 1 << LENGTH_BITS if kind == VECTOR else width == (kind == NUMBER)
        require(fits, "a field's length")
        widths[Field(kind, name)] = width
    names = [*classes, *(field.name for field in widths)]
    require(all(isinstance(name, str) for name in names), "a name is not a string")
    require(len(set(classes)) == len(classes), "a class comes twice")
    require(len(widths) == len(facts["fields"]), "a field comes twice")
    return classes, widths


def filled(part: Any, arrays: Arrays, prefix: str = "") -> Any:
    """Empty statistics, with each array replaced by a stored one of its type and shape."""
    new = {}
    for name, own in zip(part._fields, part, strict=True):
        if isinstance(own, tuple):
            new[name] = filled(own, arrays, f"{prefix}{name}.")
        elif isinstance(own, np.ndarray) and name not in _DERIVED:
            array, free = arrays[prefix + name], int(name in _OF_ANY_LENGTH)
            alike = array.dtype == own.dtype and array.ndim == own.ndim
            fits = prefix + name in _OF_ANY_SHAPE or array.shape[free:] == own.shape[free:]
            require(alike and fits, f"the shape of {name}")
            if array.dtype == np.float64 and array.size:
                require(np.abs(array).max() < _LARGEST, f"{name} is out of range")
            new[name] = np.require(array, requirements=["C", "A", "W", "E"])
    return part._replace(**new)


def check_table(table: Counts, classes: int, notes: int = 0) -> None:
    require(counts.is_whole(table, classes, notes), "a table of counts")


def check_numbers(own: Numbers, classes: int, widths: Iterable[int]) -> None:
    require(len(own.moments) == len(own.sums) == own.used[0], "the number of moments")
    check_table(own.places, classes)
    by_slot = [width for width in widths if width]
    for slot, _, row in numbers.listed(own):
        require(slot < len(by_slot) and 0 <= row <= len(own.sums) - by_slot[slot], "the moments")
    require(own.places.cells.min(initial=0) >= 0, "the moments")


def upgraded(old: Arrays, empty: Any) -> Arrays:
    """From the first layout: one set of arrays for all kinds, dense in fields and classes."""
    fresh = arrays_of(empty)
    same = fresh.keys() & old.keys()
    new = fresh | {name: old[name] for name in same}
    if "vocabulary" in same:  # it had spare slots
        new["vocabulary"] = old["vocabulary"][: len(fresh["vocabulary"])]
    if "totals.index" in fresh:
        held = np.nonzero(old["totals"])
        new |= arrays_of(_table(*held, old["totals"][held]), "totals.")
    if "clocks" in fresh:  # every field had decayed up to the model's clock
        new["clocks"] = fresh["clocks"] + old["history"][0]
    held = np.nonzero(old["moments"].view(np.int64).any(axis=(1, 3)) | old["sums"].any(axis=2))
    rows = np.arange(1, len(held[0]) + 1)
    moments, sums = old["moments"][held[0], :, held[1]], old["sums"][held]
    own = Numbers(_table(*held, rows), moments, sums, np.array([len(rows)]))
    return new | arrays_of(own, "numbers.") | arrays_of(_upgraded_counts(old), "counts.")


def _table(*columns: Ints) -> Counts:
    """From keys, classes and counts."""
    size = len(columns[0])
    table = counts.with_room(counts.empty_counts(), size, 4 * size)
    for key, label, count in zip(*(column.tolist() for column in columns), strict=True):
        counts.add(table, key, label, count)
    return table


def _upgraded_counts(old: Arrays) -> Counts:
    """Its entries had their key one bit lower, and another hash."""
    entries = old["index"][old["index"] != 0]
    entries = entries >> _FIRST_KEY_SHIFT << KEY_SHIFT | entries & (1 << _FIRST_KEY_SHIFT) - 1
    require(entries.dtype == np.int64 and len(entries) < len(old["index"]), "a table of counts")
    table = counts.empty_counts()
    table.used[:2] = old["used"]
    table = counts.reindexed(table._replace(index=entries), len(old["index"]))
    return table._replace(cells=old["cells"])
