"""A worker has every kernel that it can need before its first event, and no others."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT, environment

SCRIPT = """
import inspect, json, sys
from pathlib import Path
from numba.core.dispatcher import Dispatcher
from streamnb.config.settings import Settings
from streamnb.runtime.warm_up import warm_up
from tests.harness import Harness
from tests.streams import lessons

def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("streamnb")]
    values = [value for module in modules for value in vars(module).values()]
    direct = [v for v in values if inspect.isfunction(v) and v.__module__ == "streamnb.jit"]
    values += [cell.cell_contents for v in direct for cell in v.__closure__ or ()]
    kernels = [v for v in values if isinstance(v, Dispatcher) and v.stats.cache_path]
    return {f"{k.__module__}.{k.__name__}{types}" for k in kernels for types in k.overloads}

warm_up(Settings())
worker = Harness(Path(sys.argv[1]))
before = loaded()
values = lambda n: {"x": n / 3, "y": n % 7, "c": f"c{n % 5}", "t": ["a"], "v": [n % 3, 1.0]}
worker.send(*(event | {"features": values(n)} for n, event in enumerate(lessons(300))))
mail = "Subject: =?utf-8?q?a?=\\nContent-Type: text/html\\n\\n<b>c</b> http://example.org"
worker.send({"mail": mail, "label": "spam", "source": "ann", "explain": True})
worker.send({"text": "a short answer\\n> to a much longer question"})
worker.send({"id": "3", "label": "third", "source": "ann"}, {"id": "4", "forget": True})
worker.command("why", id="5")
worker.command("undo", source="ann")
worker.command("rebuild")
worker.inspect()
worker.restart(snapshot=True)
print(json.dumps([sorted(before), sorted(loaded() - before)]))
"""


@pytest.mark.parametrize("stored", ["adaptive", "classic"])
def test_nothing_is_left_to_compile_and_an_unused_kind_is_not_loaded(start, stored):
    worker = start(model={"kind": stored})
    worker.send({"text": "a", "label": "ham"})
    worker.restart(snapshot=True)
    worker.close()
    command = [sys.executable, "-c", SCRIPT, worker.settings.state]
    done = subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    before, later = json.loads(done.stdout)
    assert later == []
    assert any(".classic." in kernel for kernel in before) == (stored == "classic")
