"""The routes that change a model as a whole. Each can be held to what a preview showed."""

from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from streamnb.dates import unix_time
from streamnb.runtime.access import Access
from streamnb.runtime.worker import Worker
from streamnb.serve import openapi
from streamnb.serve.bodies import json_response
from streamnb.serve.gateway import Gateway

Model = Annotated[str, Query(description="The model's name.")]
DryRun = Annotated[bool, Query(description="Only say what would change.")]
_TALLIED = ("labels", "removed", "restored", "frozen")


def router(gateway: Gateway) -> APIRouter:
    routes = APIRouter()

    async def require_layers(access: Access, model: str) -> None:
        def layers(worker: Worker) -> list[str]:
            models = worker.fold.models
            return [name for name, named in models.items() if named.model.spec.parent == model]

        if not access.has_all_models:
            access.require_layers(await gateway.call(layers, gateway.settings.http.answer_seconds))

    @routes.post("/v1/live/undo", include_in_schema=False)  # its first address
    @routes.post("/v1/undo", openapi_extra=openapi.UNDO)
    async def undo(
        request: Request,
        source: Annotated[str, Query(description="Whose labels to take back.")],
        model: Annotated[str | None, Query(description="With its layers. Default: all.")] = None,
        since: Annotated[str | None, Query(description="A date, as in ISO 8601.")] = None,
        dry_run: DryRun = False,
        labels: Annotated[
            int | None, Query(ge=0, description="Refuse unless so many labels would go.")
        ] = None,
    ) -> Response:
        """Take back a source's labels, as `streamnb undo` does."""
        request.auth.require_model(model)
        if model is not None:
            await require_layers(request.auth, model)
        asked = {"source": source, "model": model, "after": unix_time(since) if since else 0}
        if dry_run:
            by_model = await gateway.operate("preview", **asked)
        else:
            by_model = await gateway.operate("undo", **asked, **_given(labels=labels))
        return json_response(_summed(by_model))

    @routes.post("/v1/live/promote", include_in_schema=False)  # its first address
    @routes.post("/v1/promote", openapi_extra=openapi.PROMOTE)
    async def promote(
        model: Model,
        challenger: Annotated[
            int | None, Query(description="Refuse unless the challenger has this `number`.")
        ] = None,
    ) -> Response:
        """Let a model and its challenger change places, as `streamnb promote` does."""
        guard = _given(challenger=challenger)
        return json_response(await gateway.operate("promote", model=model, **guard))

    return routes


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _summed(by_model: dict[str, dict[str, Any]]) -> dict[str, Any]:
    total = Counter[str]()
    for tally in by_model.values():
        total.update({key: tally.get(key, 0) for key in _TALLIED})
    changed = {name: tally for name, tally in by_model.items() if tally.get("labels")}
    return {key: total[key] for key in _TALLIED} | {"models": changed}
