"""Loading every kernel ahead of time, so that no request has to wait for the compiler."""

import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from numba.core import event as compiler

from streamnb.config.kinds import KINDS
from streamnb.config.model import Learning
from streamnb.events import Event
from streamnb.features.extract import Style, extract, terms
from streamnb.features.identity import mail_id
from streamnb.models import registry

logger = logging.getLogger(__name__)


class _SayOnce(compiler.Listener):
    said = False

    def on_start(self, event: compiler.Event) -> None:
        if not self.said:
            self.said = True
            logger.warning("compiling the kernels, on this first start only: a minute or two")

    def on_end(self, event: compiler.Event) -> None:
        pass


@contextmanager
def without_linear_algebra() -> Iterator[None]:
    """With its first kernel numba would import SciPy's: 25 MB, and a sixth of the start."""
    hidden = sys.modules.setdefault("scipy.linalg", None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if hidden:
            del sys.modules["scipy.linalg"]


@cache
def warm_up() -> None:
    """Prepare a process that is about to run kernels on many events."""
    with without_linear_algebra(), compiler.install_listener("numba:compile", _SayOnce()):
        _use_every_kernel()
    # A batch makes many short-lived objects and no cycles: collecting often would only cost time.
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)


def warm_up_reading() -> None:
    """The kernels that a reader needs."""
    with without_linear_algebra():
        extract([Event(mail="Content-Type: text/html\n\nwarm up")], [Style(True, True)])


def _use_every_kernel() -> None:
    event = Event(mail="Content-Type: text/html\n\nwarm up", features={"number": 1.0})
    mail_id(b"")
    for kind in KINDS:
        model = registry.create(registry.newest_spec(Learning(kind=kind)))
        style = Style.of(model.spec)
        [features] = extract([event], [style])
        contributions = model.run([features], ["a"]).contributions
        model.run([features], ["b"])
        model.explain(features, terms(event, style))
        model.shares(features, ("a", "b"), ([features], ["a"], contributions))
        model.unlearn(features, "a", contributions[0])
        registry.load(*model.dump()).describe()
