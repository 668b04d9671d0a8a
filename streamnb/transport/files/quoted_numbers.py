"""Noticing features whose numbers come as JSON strings, and so are read as categories."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from streamnb.config.worker import Limits
from streamnb.decoding import decode
from streamnb.errors import Rejected
from streamnb.transport.files.numbers import MISSING, is_code, is_number

_SAMPLE_EVENTS, _SAMPLE_BYTES = 200, 2**18
_LEAST_VALUES = 3
_SHOWN = 6


class QuotedNumbers:
    """It looks at the first events of one input."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._events = self._bytes = 0
        self._strings: dict[str, list[str]] = defaultdict(list)  # by feature
        self._noted: set[str] = set()

    def note(self, payloads: Sequence[object]) -> str | None:
        """About the features that have not had one."""
        names = [
            name
            for name in dict.fromkeys(self._sample(payloads))
            if name not in self._noted and _are_numbers(self._strings[name])
        ]
        if not names:
            return None
        self._noted.update(names)
        more = f" and {len(names) - _SHOWN:,} more" if names[_SHOWN:] else ""
        return (
            f"numbers come as strings in {', '.join(map(repr, names[:_SHOWN]))}{more}, and so are "
            "read as categories. If they are quantities, write them without quotes, or use "
            "to_number() in a mapping"
        )

    def _sample(self, payloads: Sequence[object]) -> Iterator[str]:
        """The feature of each string that is added."""
        for payload in payloads:
            if self._events == _SAMPLE_EVENTS or self._bytes > _SAMPLE_BYTES:
                return
            self._events += 1
            if isinstance(payload, bytes) and b'"features"' in payload:
                self._bytes += len(payload)
                with suppress(Rejected):
                    for name, value in (decode(payload, self._limits).features or {}).items():
                        if isinstance(value, str) and value.strip().lower() not in MISSING:
                            self._strings[name].append(value)
                            yield name


def _are_numbers(strings: list[str]) -> bool:
    numbers = list(filter(is_number, strings))
    mostly = len(numbers) >= max(_LEAST_VALUES, 0.9 * len(strings))
    return mostly and not any(map(is_code, numbers))
