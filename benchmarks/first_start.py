"""From an empty cache of kernels to the first verdict, beside the last release.

python -m benchmarks.first_start
"""

import os
import resource
import subprocess
import tempfile
import time

from tests.released import COMMAND, LATEST, released_environment
from tests.support import environment

EVENTS = b"""{"text": "Free money", "label": "spam"}
{"text": "Lunch today?", "label": "ham"}
{"text": "Free lunch"}
"""


def first_run(variables: dict[str, str]) -> tuple[float, float]:
    """Its wall time and its CPU time, in seconds."""
    with tempfile.TemporaryDirectory() as folder:
        empty = {"NUMBA_CACHE_DIR": f"{folder}/kernels", "STREAMNB_STATE": f"{folder}/state"}
        started, cpu_before = time.perf_counter(), _cpu_of_children()
        subprocess.run(
            [*COMMAND, "run"], input=EVENTS, env=variables | empty, capture_output=True, check=True
        )
        return time.perf_counter() - started, _cpu_of_children() - cpu_before


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    print(f"On {os.cpu_count()} cores. Wall time means something only if they are idle.")
    for name, variables in (LATEST, released_environment(LATEST)), ("now", environment()):
        wall, cpu = first_run(variables)
        print(f"{name}: {wall:.0f} s, and {cpu:.0f} s of CPU time", flush=True)
