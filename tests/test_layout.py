"""Imports point one way, and each room keeps to its job."""

import ast

import pytest

from tests.support import ROOT

FLOORS = [
    {"__init__", "__main__", "cli", "classifier"},
    {"serve", "monitoring", "evaluation"},
    {"transport", "store"},
    {"runtime"},
    {"core"},
    {"features", "models"},
    {"log"},
    {"decoding"},
    {"events", "grading", "readings"},
    {"packing", "jit"},
    {"config", "dates"},
    {"errors"},
]
ONLY_IN = {
    "sqlite3": {"store"},
    "kafka": {"transport"},
    "fastapi": {"serve", "monitoring"},
    "typer": {"cli"},
    "w3lib": {"features"},
    "pickle": set(),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def floor(room):
    return next(number for number, rooms in enumerate(FLOORS) if room in rooms)


@pytest.mark.parametrize("room", sorted(set().union(*FLOORS)))
def test_a_room_imports_only_from_those_below_it(room):
    package = ROOT / "streamnb"
    paths = [*package.glob(f"{room}.py"), *package.glob(f"{room}/**/*.py")]
    assert paths
    for path in paths:
        for top, *inner in imports(path):
            assert room in ONLY_IN.get(top, {room}), f"{path} imports {top}"
            if top == "streamnb" and inner[0] != room and floor(room) > 0:
                assert floor(inner[0]) > floor(room), f"{path} imports {inner[0]}"


def test_every_room_has_a_floor():
    rooms = {path.relative_to(ROOT).parts[1] for path in (ROOT / "streamnb").rglob("*.py")}
    assert {room.removesuffix(".py") for room in rooms} == set().union(*FLOORS)
