"""The sources of a model and of its layers, as one list for the page."""

from typing import Any

_LISTED = 200


def across_layers(model: str, by_model: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """From the operation `sources`. Those that something is wrong with come first.

    A source's trust is the model's, or else that of the first layer that has judged it.
    """
    rows: dict[str, dict[str, Any]] = {}
    for name in sorted(by_model, key=lambda name: name != model):
        for source, facts in by_model[name].items():
            blank = {"source": source, "lessons": 0, "layers": 0, "trust": None, "finding": None}
            row = rows.setdefault(source, blank)
            row["lessons"] += facts["lessons"]
            row["layers"] += name != model
            row["trust"] = facts["trust"] if row["trust"] is None else row["trust"]
            row["finding"] = row["finding"] or facts["finding"]
    ranked = sorted(rows.values(), key=lambda row: (not row["finding"], -row["lessons"]))
    return ranked[:_LISTED]
