"""The review queue, as a stable route."""

from typing import Annotated, Any, NotRequired

from fastapi import APIRouter, Query, Request, Response
from typing_extensions import TypedDict

from streamnb.events import Status
from streamnb.monitoring.lists import Gateway, Lists
from streamnb.monitoring.monitor import Monitor
from streamnb.monitoring.page_routes import json_response
from streamnb.monitoring.unwritten import QUEUED
from streamnb.runtime.operations.common import iso


class ForReview(TypedDict):
    """A verdict without a label. `probabilities` has its likeliest classes.

    The texts are left out where they are not known.
    """

    id: str
    model: str
    time: str
    label: str | None
    status: Status
    audit: bool
    probabilities: dict[str, float]
    subject: NotRequired[str]
    sender: NotRequired[str]
    recipients: NotRequired[str]
    message_id: NotRequired[str]
    excerpt: NotRequired[str]


class Review(TypedDict):
    events: list[ForReview]


def review_router(monitor: Monitor, gateway: Gateway) -> APIRouter:
    routes = APIRouter()

    @routes.get("/v1/review", response_model=Review)
    async def review(
        request: Request,
        model: Annotated[str | None, Query(description="With its layers. Default: all.")] = None,
        limit: Annotated[int, Query(ge=1, le=QUEUED)] = 100,
    ) -> Response:
        """This worker's verdicts that are not `ok` or are marked for audit, the newest first.

        An event leaves the queue when it gets a label.
        """
        waiting = await Lists(monitor, gateway, request.auth).waiting(model, limit)
        return json_response({"events": list(map(_for_review, waiting))})

    return routes


def _for_review(event: dict[str, Any]) -> dict[str, Any]:
    stated = event | {"time": iso(event["time"]), "audit": "audit" in event}
    return {key: stated[key] for key in ForReview.__annotations__ if key in stated}
