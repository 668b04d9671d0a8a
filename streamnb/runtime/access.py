"""What the sender of an HTTP request may do."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, get_args

from streamnb.config.listeners import Right
from streamnb.errors import Rejected


@dataclass(frozen=True)
class Access:
    """By default everything, as with `http.token`, or without any token."""

    name: str | None = None  # of a token, and so the source of its labels
    rights: frozenset[Right] = frozenset(get_args(Right))
    models: tuple[str, ...] = ("*",)  # names, or their beginnings before a star

    @property
    def has_all_models(self) -> bool:
        return "*" in self.models

    def covers(self, model: str) -> bool:
        return any(
            model.startswith(pattern[:-1]) if pattern.endswith("*") else model == pattern
            for pattern in self.models
        )

    def require(self, right: Right) -> None:
        if right not in self.rights:
            raise self._refusal(f"may not {right}", "may")

    def require_model(self, model: str | None) -> None:
        """None stands for all models."""
        if model is None and not self.has_all_models:
            raise self._refusal("is not for all models, so name one", "models")
        if model is not None and not self.covers(model):
            raise self._refusal(f"is not for the model {model!r}", "models")

    def require_layers(self, layers: Iterable[str]) -> None:
        """The refusal names none of them."""
        if not all(map(self.covers, layers)):
            raise self._refusal("is not for all the layers that this would change", "models")

    def _refusal(self, what: str, key: str) -> Rejected:
        setting = f"http.tokens.{self.name}.{key}"
        return Rejected("forbidden", f"the token {self.name!r} {what} ({setting})")


def readable_why(answer: dict[str, Any], access: Access) -> dict[str, Any]:
    """An answer of `why`, without the lessons of a parent or the verdicts of a model that are not
    the reader's."""
    return answer | {
        key: [item for item in answer[key] if access.covers(item["model"])]
        for key in ("lessons", "nearest", "verdicts")
    }
