"""What is particular to the records of Kafka Connect and Debezium."""

from typing import Any

NO_BEFORE = (
    "an update came without `before`, so nothing shows whether it changed the label. In "
    "PostgreSQL, run: ALTER TABLE ... REPLICA IDENTITY FULL"
)


def unwrapped(decoded: Any) -> Any:
    """By default Connect writes {"schema": ..., "payload": ...}, and the payload is what is meant.

    Both keys stay within reach, for expressions that go through `payload`.
    """
    if type(decoded) is not dict or len(decoded) != 2 or decoded.keys() != {"schema", "payload"}:
        return decoded
    schema, payload = decoded["schema"], decoded["payload"]
    if schema is None and payload is None:  # a tombstone
        return None
    return payload | decoded if type(payload) is dict else decoded


def lacks_before(value: Any) -> bool:
    """Whether it is an update of Debezium's that does not tell what the row was."""
    return type(value) is dict and value.get("op") == "u" and value.get("before", True) is None
