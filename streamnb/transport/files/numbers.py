"""Numbers as spreadsheets write them: 1,234.5 or 1.234,5, with a currency or percent sign."""

import re
from collections.abc import Callable
from functools import lru_cache
from math import isfinite
from typing import get_args

from streamnb.errors import Rejected
from streamnb.transport.files.base import Decimal

MISSING = {"", "-", "–", "—", ".", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}

_CURRENCY = re.compile(r"\s*[$€£¥₩₹]\s*")
_SIGNS = str.maketrans("−－＋．，％", "--+.,%")
_PATTERNS = {
    decimal: re.compile(
        rf"([-+]?)([1-9]\d{{0,2}}(?:[{group}\s'’]\d{{3}})+|\d+|(?=[{mark}]\d))"
        rf"(?:[{mark}](\d*))?(?:[eE]([-+]?\d{{1,4}}))?(\s*%)?"
    )
    for decimal, mark, group in (("point", ".", ","), ("comma", ",", "."))
}


def parse(cell: str, decimal: Decimal) -> float | None:
    """The number in a cell, if it is one under this decimal mark."""
    if len(cell) > 400:
        return None
    cell = _CURRENCY.sub("", cell.strip(), count=1).translate(_SIGNS)
    if cell.endswith("-"):
        cell = "-" + cell[:-1]
    if cell.startswith("(") and cell.endswith(")"):  # an accountant's minus
        cell = "-" + cell[1:-1]
    if not (found := _PATTERNS[decimal].fullmatch(cell)):
        return None
    sign, whole, fraction, exponent, percent = found.groups("")
    whole = "".join(filter(str.isdecimal, whole))
    return float(f"{sign}0{whole}.{fraction}e{int(exponent or 0) - (2 if percent else 0)}")


@lru_cache(maxsize=2**14)
def readings(cell: str) -> dict[Decimal, float]:
    """What a cell is under each decimal mark that fits it."""
    values = {decimal: parse(cell, decimal) for decimal in get_args(Decimal)}
    return {decimal: value for decimal, value in values.items() if value is not None}


def is_number(cell: str) -> bool:
    return bool(readings(cell))


def is_code(cell: str) -> bool:
    """Digits with a leading zero: a postcode, an account."""
    return bool(re.fullmatch(r"0\d+", cell))


def number_reader(column: str, decimal: Decimal, sure: bool) -> Callable[[str], float | None]:
    """Reads the cells of one column: None for a missing value, `Rejected` for anything else.

    Unless the mark is `sure`, a cell with the other one must leave no doubt by itself.
    """

    def read(cell: str) -> float | None:
        if decimal == "point" or "." not in cell:
            try:
                value = float(cell if decimal == "point" else cell.replace(",", "."))
            except ValueError:
                pass
            else:
                if isfinite(value):
                    return value
        if cell.strip().lower() in MISSING:
            return None
        values = {its for mark, its in readings(cell).items() if mark == decimal or not sure}
        if len(values) == 1 and isfinite(value := values.pop()):
            return value
        raise Rejected(
            "invalid",
            f"column {column!r} holds numbers with a decimal {decimal}, but here {cell[:40]!r}; "
            "mend the cell, or see --category-column and --decimal",
        )

    return read
