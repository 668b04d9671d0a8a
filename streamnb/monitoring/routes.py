"""The monitor's HTTP routes."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator
from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from streamnb.monitoring.lists import Gateway
from streamnb.monitoring.metrics import registry_of
from streamnb.monitoring.monitor import Monitor
from streamnb.monitoring.page_routes import page_router
from streamnb.monitoring.review_route import review_router
from streamnb.runtime.access import Access

_SCRIPTS = "dom worker charts lead panels labels events why trial changes moves sources views main"


def router(monitor: Monitor, gateway: Gateway) -> APIRouter:
    routes, registry, (html, policy) = APIRouter(), registry_of(monitor), _page()

    @routes.get("/metrics", response_class=Response)
    def metrics(request: Request) -> Response:  # not `async`, so that it runs in a thread
        """For Prometheus."""
        shown = registry if request.auth.has_all_models else _OfModels(registry, request.auth)
        return Response(generate_latest(shown), media_type="text/plain; version=0.0.4")

    @routes.get("/", include_in_schema=False)
    def page() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": policy})

    routes.include_router(review_router(monitor, gateway))
    routes.include_router(page_router(monitor, gateway), include_in_schema=False)
    return routes


class _OfModels(Collector):
    """The worker's own series, and those of a token's models."""

    def __init__(self, registry: CollectorRegistry, access: Access) -> None:
        self._registry, self._access = registry, access

    def collect(self) -> Iterator[Metric]:
        for family in self._registry.collect():
            family.samples = [
                sample
                for sample in family.samples
                if "model" not in sample.labels or self._access.covers(sample.labels["model"])
            ]
            yield family


def _page() -> tuple[str, str]:
    """The page as one document, and the policy that lets nothing else load or run."""
    style, script = _read("style.css"), "".join(_read(f"{name}.js") for name in _SCRIPTS.split())
    html = _read("index.html").replace("<style></style>", f"<style>{style}</style>")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    )
    return html.replace("</script>", f"{script}</script>"), policy


def _read(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
