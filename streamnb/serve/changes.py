"""The routes that change a model as a whole. Each can be held to what a preview showed."""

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
WithLayers = Annotated[str, Query(description="The model, with its layers.")]
Lessons = Annotated[int | None, Query(ge=0, description="Refuse unless the class has so many.")]
_TALLIED = ("labels", "removed", "restored", "frozen")


def router(gateway: Gateway) -> APIRouter:
    routes = APIRouter()

    async def require_layers(access: Access, model: str) -> None:
        def layers(worker: Worker) -> list[str]:
            return [layer.name for layer in worker.fold.layers_of(model)]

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
            by_model = await gateway.operate("preview", layers=True, **asked)
        else:
            by_model = await gateway.operate("undo", layers=True, labels=labels, **asked)
        return json_response(_summed(by_model, _TALLIED))

    @routes.post("/v1/live/promote", include_in_schema=False)  # its first address
    @routes.post("/v1/promote", openapi_extra=openapi.PROMOTE)
    async def promote(
        model: Model,
        challenger: Annotated[
            int | None, Query(description="Refuse unless the challenger has this `number`.")
        ] = None,
    ) -> Response:
        """Let a model and its challenger change places, as `streamnb promote` does."""
        return json_response(await gateway.operate("promote", model=model, challenger=challenger))

    @routes.post("/v1/rename", openapi_extra=openapi.RENAME)
    async def rename(
        request: Request,
        model: WithLayers,
        old: Annotated[str, Query(description="The class.")],
        new: Annotated[str, Query(description="If this class exists, the two are merged.")],
        dry_run: DryRun = False,
        lessons: Lessons = None,
    ) -> Response:
        """Give a class's lessons another name, as `streamnb rename` does."""
        await require_layers(request.auth, model)
        asked = {"model": model, "old": old, "new": new, "dry_run": dry_run, "lessons": lessons}
        by_model = await gateway.operate("rename", **asked)
        merged = any(tally["merged"] for tally in by_model.values())
        return json_response({"merged": merged} | _summed(by_model, ("lessons",)))

    @routes.post("/v1/retire", openapi_extra=openapi.RETIRE)
    async def retire(
        request: Request,
        model: WithLayers,
        label: Annotated[str, Query(description="The class.")],
        dry_run: DryRun = False,
        lessons: Lessons = None,
    ) -> Response:
        """Take a class's lessons out, as `streamnb retire` does."""
        await require_layers(request.auth, model)
        asked = {"model": model, "label": label, "dry_run": dry_run, "lessons": lessons}
        by_model = await gateway.operate("retire", **asked)
        return json_response(_summed(by_model, ("lessons", *_TALLIED)))

    return routes


def _summed(by_model: dict[str, dict[str, Any]], keys: tuple[str, ...]) -> dict[str, Any]:
    total = {key: sum(tally.get(key, 0) for tally in by_model.values()) for key in keys}
    changed = {name: t for name, t in by_model.items() if t.get("labels") or t.get("lessons")}
    return total | {"models": changed}
