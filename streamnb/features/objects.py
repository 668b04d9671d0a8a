"""From the Python objects that the library is given to features."""

import warnings
import zlib
from collections.abc import Collection, Mapping
from decimal import Decimal
from math import ceil, inf, isfinite
from numbers import Real
from typing import Any

import numpy as np

from streamnb.decoding import bad_feature, checked
from streamnb.errors import Rejected
from streamnb.events import Event, Value, as_name
from streamnb.packing import MAX_MAGNITUDE, TEXT, Field, pack_header, pack_list

MAX_WORDS = 1_000_000  # of one bag
_BAG = Field(TEXT, "text")


def as_mapping(x: Any) -> Mapping[Any, Any]:
    """A pandas Series has NaN for what is missing."""
    if hasattr(x, "dropna") and hasattr(x, "dtype"):
        return dict(x.dropna().items())
    if not hasattr(x, "items"):
        raise TypeError(f"x must be a str, bytes or a dict, not {type(x).__name__}")
    return x if isinstance(x, Mapping) else dict(x.items())


def event_of(x: Mapping[Any, Any], text: Collection[Any], categories: Collection[str]) -> Event:
    """Whatever `categories` names is a category, unless it is a plain number."""
    texts = {key: x[key] for key in text if key in x}
    for key, own in texts.items():
        if not isinstance(own, str | None):
            raise ValueError(f"text {key!r} must be a str or None, not {own!r}")
    values = {
        str(key): _value(key, own, str(key) in categories)
        for key, own in x.items()
        if key not in texts
    }
    return checked(text=texts or None, features=values)


def pack_bag(counts: Mapping[Any, Any], once: bool) -> bytes:
    """Each key is one word, whatever it is made of."""
    tokens: list[int] = []
    for word, count in counts.items():
        if not isfinite(count) or (not once and len(tokens) + count > MAX_WORDS):
            raise ValueError(
                f"counts must be finite, and add up to {MAX_WORDS:,} at most: {word!r}"
            )
        if count > 0:
            token = zlib.crc32(str(word).encode(errors="surrogatepass"))
            tokens += [token] * (1 if once else ceil(count))
    return pack_header([_BAG]) + pack_list(TEXT, sorted(tokens))


def _value(key: Any, value: Any, is_category: bool) -> Value:
    """What is no number, no tags and no vector is a category, as Python prints it."""
    if value is None or type(value) is str:
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Real):
        return _number(key, value)
    if is_category:
        return str(value)
    try:
        if isinstance(value, Decimal):
            return _number(key, value)
        if isinstance(value, set | frozenset):
            return [as_name(item) if isinstance(item, bool) else str(item) for item in value]
        if isinstance(value, list | tuple | np.ndarray):
            return _listed(key, value)
    except Rejected as error:  # the first release took these too
        warnings.warn(f"{error}. It is read as a category.", stacklevel=2)
    return str(value)


def _listed(key: Any, value: Any) -> Value:
    items = np.atleast_1d(value).tolist() if isinstance(value, np.ndarray) else value
    if all(isinstance(item, str) for item in items):
        return list(map(str, items))
    if all(isinstance(item, float | Real | Decimal) for item in items):
        return [_number(key, item) for item in items]
    return str(value)


def _number(key: Any, value: Any) -> float:
    try:
        number = float(value)
    except (OverflowError, ValueError):  # a huge integer, or a signalling NaN
        number = inf
    if not abs(number) <= MAX_MAGNITUDE:  # which NaN fails too
        raise bad_feature(str(key))
    return number
