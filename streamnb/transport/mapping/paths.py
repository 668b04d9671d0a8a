"""One expression of a mapping, and the values that it gives to an event."""

from dataclasses import dataclass, field
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathTypeError
from jmespath.visitor import TreeInterpreter

from streamnb.errors import Rejected

Document = dict[str, Any]  # the parts of a record, by name


class _Interpreter(TreeInterpreter):
    """A part of a record that cannot be read is its error, which counts only if it is looked at."""

    def visit_field(self, node: Any, value: Any) -> Any:
        found = value.get(node["value"]) if isinstance(value, dict) else None
        if type(found) is Rejected:
            raise found
        return found


_INTERPRETER = _Interpreter()  # jmespath.search makes one for each call, at twice the cost


@dataclass
class Path:
    setting: str  # such as inputs.tickets.text.subject
    expression: str
    matched: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._tree = jmespath.compile(self.expression).parsed

    def __str__(self) -> str:
        return f"{self.setting} ({self.expression})"

    def find(self, document: Document) -> Any:
        """What the expression gives, which is None where the record has no such key."""
        found = self._evaluate(document)
        if not self.matched:
            self.matched = found is not None and found != []  # `items[*].typo` gives []
        return found

    def holds(self, document: Document) -> bool:
        found = self._evaluate(document)
        holds = found is not False and found not in (None, "", [], {})  # in JMESPath 0 is true
        self.matched |= holds
        return holds

    def _evaluate(self, document: Document) -> Any:
        try:
            return _INTERPRETER.visit(self._tree, document)
        except Rejected:
            raise
        except JMESPathTypeError as error:
            if error.current_value is None:  # a missing key, given to a function
                return None
            expected = " or ".join(error.expected_types)
            why = f"{error.function_name}() takes {expected}, not {error.actual_type}"
            raise Rejected("invalid", f"{self}: {why}") from None
        except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
            raise Rejected("invalid", f"{self}: {str(error)[:200]}") from None


def as_identifier(found: Any) -> Any:
    """An id, label, source or model. A column with gaps makes floats of whole numbers."""
    if type(found) is float and found.is_integer():
        return str(int(found))
    if type(found) is int:
        return str(found)
    return None if found == "" else as_feature(found)


def as_text(found: Any) -> Any:
    """A subject may be a number, and `comments[*].body` is a list."""
    if type(found) is list:
        parts = [as_text(part) for part in found if part is not None]
        return "\n".join(parts) if all(type(part) is str for part in parts) else found
    if type(found) is dict:
        return {name: as_text(part) for name, part in found.items()}
    return str(found) if type(found) in (int, float, bool) else as_feature(found)


def as_feature(found: Any) -> Any:
    """Avro and Parquet have NaN for a missing number, and bytes."""
    if type(found) is dict:
        return {name: as_feature(part) for name, part in found.items()}
    if type(found) is Rejected:  # a table's bad cell
        raise found
    if type(found) is bytes:
        return found.decode(errors="replace")
    return None if found != found else found
