"""`streamnb sources`: who has taught each model, and how far they are believed."""

import json
from typing import Any

from streamnb.cli.asking import AnyModelFlag, ask
from streamnb.cli.common import ConfigFlag, JsonFlag, StateFlag, printable, show_rows


def sources(
    as_json: JsonFlag = False,
    model: AnyModelFlag = None,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Show each source's labels, and how far they are believed."""
    answer = ask(state, config, "sources", model=model)
    if as_json:
        print(json.dumps(answer, indent=2))
        return
    if not answer["models"]:
        print("No model has been taught yet.")
    for name, by_source in answer["models"].items():
        print(f"Model {printable(name)}\n")
        _show(by_source)
        print()


def _show(by_source: dict[str, dict[str, Any]]) -> None:
    from streamnb.runtime.operations.sources import ADVICE

    rows = [
        [
            name,
            f"{source['lessons']:,}",
            f"{source['overridden_labels']:,}",
            "-" if source["trust"] is None else f"{source['trust']:.0%}",
            source["finding"] or "",
        ]
        for name, source in by_source.items()
    ]
    rows.sort(key=lambda row: not row[-1])  # findings first
    show_rows(
        [["Source", "Lessons", "Labels not in force", "Trust", "Finding"], *rows], (0, 4), "  "
    )
    for name, source in by_source.items():
        if source["finding"]:
            print(f"\n  {printable(name)} {ADVICE[source['finding']]}")
