"""Changing a model while it runs: `streamnb challenge` and `streamnb promote`."""

import tomllib
from typing import Annotated, Any

import typer

from streamnb.cli.asking import OneModelFlag, connected, one_model, progress_bar
from streamnb.cli.common import ConfigFlag, StateFlag, printable
from streamnb.config.kinds import KINDS
from streamnb.errors import StreamnbError
from streamnb.evaluation.tables import count


def challenge(
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A setting, as window=5000. Can be repeated."
        ),
    ] = None,
    drop: Annotated[bool, typer.Option("--drop", help="Remove the challenger.")] = False,
    without_frozen: Annotated[
        bool,
        typer.Option("--without-frozen", help="Leave out lessons that cannot be learned again."),
    ] = False,
    model: OneModelFlag = None,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Build a challenger from a model's lessons. It has the newest arithmetic, and --set."""
    if drop and (changes or without_frozen):
        raise StreamnbError("--drop goes without --set and --without-frozen")
    settings = dict(map(_setting, changes or ()))
    if isinstance(encoder := settings.get("encoder"), str) and encoder:
        from streamnb.features.encoder import find

        # Here a download shows its progress and holds up no worker, and a path can be relative.
        settings["encoder"] = find(encoder).name
    if (kind := str(settings.get("kind"))) in KINDS:
        from streamnb.runtime.warm_up import warm_up_models

        warm_up_models([(kind, KINDS[kind].newest)])  # so that a running worker need not compile
    with connected(state, config) as worker, progress_bar("challenge") as move:
        name = one_model(worker, model)
        if drop:
            worker.operate("drop_challenger", model=name)
            print(f"{printable(name)}: dropped its challenger")
            return
        done = worker.operate(
            "challenge", move, model=name, settings=settings, without_frozen=without_frozen
        )
    print(
        f"{printable(name)}: built a challenger from {count(done['lessons'], 'lesson')}, with "
        f"{differences(done['model'], done['settings'])}\n"
        "It learns beside the model, and never answers. `streamnb inspect` compares the two, and "
        "`streamnb promote` swaps them."
    )
    if settings.get("encoder"):
        print("Texts are not kept, so the encoder adds to the lessons that come from now on.")


def promote(model: OneModelFlag = None, state: StateFlag = None, config: ConfigFlag = None) -> None:
    """Swap a model and its challenger. Given again, it is the rollback."""
    with connected(state, config) as worker:
        done = worker.operate("promote", model=(name := one_model(worker, model)))
    what, again = "promoted the challenger", "rolls back"
    if done["rollback"]:
        what, again = "rolled back to the earlier model", "promotes it once more"
    print(
        f"{printable(name)}: {what} at version {done['version']:,}, with "
        f"{differences(done['replaced'], done['settings'])}\n"
        f"The other model is now the challenger: `streamnb promote` again {again}, and "
        "`streamnb challenge --drop` frees it."
    )


def differences(old: dict[str, Any], new: dict[str, Any]) -> str:
    """Between two specs."""
    changed = (key for key in new if new[key] != old[key])
    if new.get("encoder") != old.get("encoder"):  # then the digest goes without saying
        changed = (key for key in changed if key != "encoder_digest")
    names = {"version": "arithmetic"}
    said = [f"{names.get(key, key)} {new[key]!r} in place of {old[key]!r}" for key in changed]
    return printable(", ".join(said)) or "the same settings"


def _setting(change: str) -> tuple[str, Any]:
    """A value is TOML, where a bare word is a string. An empty one is no value."""
    key, equals, text = (part.strip() for part in change.partition("="))
    if not equals:
        raise StreamnbError(f"--set needs KEY=VALUE, as in window=5000, and not {change!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text or None
    return key.removeprefix("model."), value
