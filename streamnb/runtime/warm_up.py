"""Loading kernels ahead of time, so that no request has to wait for the compiler.

A kernel is loaded by using it. Where numba's cache lacks it, it is compiled, which takes seconds:
then this process compiles the first kind of model, while a second one compiles all the rest.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from streamnb.config.kinds import KINDS
from streamnb.config.settings import Settings
from streamnb.events import Event
from streamnb.features.extract import Style, extract, terms
from streamnb.features.identity import mail_id
from streamnb.log.spec import ModelSpec
from streamnb.models import registry
from streamnb.readings import SPAM
from streamnb.runtime.compiling import announced

Arithmetic = tuple[str, int]  # a kind, and a version of it

_WITHOUT_TEXT = Event(features={"number": 1.0, "category": "a", "tags": ["a"], "vector": [1.0, 0]})
_MAIL = Event(
    mail="From: a@mail.example.org\nContent-Type: text/html\n\n"
    "a first answer<blockquote type=cite>a first question"
)
_warm: set[Arithmetic] = set()


def warm_up(settings: Settings | None = None) -> None:
    """Prepare a process to read events, and for the kinds of model that the settings can make.

    Without settings, for all kinds.
    """
    tables = [settings.model, *settings.models.values()] if settings else []
    kinds = [table.kind for table in tables] or list(KINDS)
    # A batch makes many short-lived objects and no cycles: collecting often would only cost time.
    gc.set_threshold(100_000, 10, 10)
    if warm_up_models((kind, KINDS[kind].newest) for kind in kinds):
        gc.freeze()


def warm_up_models(wanted: Iterable[Arithmetic]) -> bool:
    """Returns whether there was anything to do."""
    cold = [arithmetic for arithmetic in dict.fromkeys(wanted) if arithmetic not in _warm]
    if not cold:
        return False
    with _without_linear_algebra(), announced() as announcement:
        with ExitStack() as helper:
            announcement.on_first = lambda: helper.enter_context(_second_process(cold[1:]))
            _use_model(cold[0], _WITHOUT_TEXT)
            announcement.on_first = None
        warm_up_reading()
        for arithmetic in cold:
            _use_model(arithmetic, _WITHOUT_TEXT)
            _use_model(arithmetic, _MAIL)
    _warm.update(cold)
    return True


def warm_up_reading() -> None:
    """All that a reader needs."""
    with _without_linear_algebra():
        extract([_MAIL], [Style(once=True, pairs=True)])
        mail_id(b"")


def _use_model(arithmetic: Arithmetic, event: Event) -> None:
    kind, version = arithmetic
    model = registry.create(ModelSpec(kind=kind, version=version))
    style = Style.of(model.spec)
    [features] = extract([event], [style])
    contributions = model.run([features], ["a"]).contributions
    model.run([features], [SPAM])
    model.explain(features, terms(event, style))
    model.shares(features, ("a", SPAM), ([features], ["a"], contributions))
    model.unlearn(features, "a", contributions[0])
    registry.load(*model.dump()).describe()
    model.merge(SPAM, "a")
    model.retire("a")


@contextmanager
def _second_process(models: list[Arithmetic]) -> Iterator[None]:
    """It leaves its kernels in the cache. If it fails, this process compiles them afterwards."""
    process = None
    if (os.cpu_count() or 1) > 1:
        script = (
            f"import sys; sys.path[:] = {sys.path!r}\n"
            f"from streamnb.runtime.warm_up import _help; _help({models!r})"
        )
        silent = subprocess.DEVNULL
        with suppress(OSError):
            process = subprocess.Popen(
                [sys.executable, "-c", script], stdin=silent, stdout=silent, stderr=silent
            )
    try:
        yield
        if process:
            process.wait()
    finally:
        if process:
            process.kill()
            process.wait()


def _help(models: list[Arithmetic]) -> None:
    gc.disable()
    warm_up_reading()
    for arithmetic in models:
        _use_model(arithmetic, _WITHOUT_TEXT)


@contextmanager
def _without_linear_algebra() -> Iterator[None]:
    """With its first kernel numba would import SciPy's: 25 MB, and a sixth of the start."""
    is_ours_to_hide = "scipy.linalg" not in sys.modules
    if is_ours_to_hide:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if is_ours_to_hide:
            del sys.modules["scipy.linalg"]


if __name__ == "__main__":  # `make install`
    warm_up(Settings())
