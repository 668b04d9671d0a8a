"""The released commits, beside the new code: what they wrote must go on working."""

import fcntl
import io
import os
import subprocess
import sys
import tarfile
from functools import cache
from pathlib import Path

from tests.support import ROOT, environment, missing, program

FIRST, LATEST = "e131a62", "b9b90df"  # they wrote the formats 1 and 2
PYTHON = [sys.executable, "-P"]  # -P keeps the current folder, with the new code, off the path
COMMAND = [*PYTHON, "-m", "streamnb"]
_WARM_UP = {
    FIRST: "from streamnb.worker.warm_up import warm_up; warm_up()",
    LATEST: "from streamnb.runtime.warm_up import warm_up; warm_up()",
}


@cache
def installed(commit=FIRST):
    """The folder that holds its package. Its kernels are compiled once, and stay there."""
    tools = Path(os.environ.get("STREAMNB_TEST_TOOLS") or ROOT / ".tools")
    (folder := tools / f"streamnb-{commit}").mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "whole").exists():
            git = [program("git"), "-C", ROOT, "archive", commit, "streamnb"]
            if (archive := subprocess.run(git, capture_output=True)).returncode:
                missing(f"the commit {commit} in git")
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(folder, filter="data")
            subprocess.run([*PYTHON, "-c", _WARM_UP[commit]], env=_environment(folder), check=True)
            (folder / "whole").touch()
    return folder


def released_environment(commit=FIRST, **settings):
    """As `support.environment`, for `COMMAND` and `PYTHON`."""
    return _environment(installed(commit), **settings)


def released(*arguments, commit=FIRST, stdin="", expect=0, command=COMMAND, **settings):
    """As `support.streamnb`."""
    done = subprocess.run(
        [*command, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        env=released_environment(commit, **settings),
        timeout=600,
    )
    assert done.returncode == expect and "Traceback" not in done.stderr, done.stderr
    return done


def _environment(folder, **settings):
    kept = {key: value for key, value in environment(**settings).items() if "NUMBA" not in key}
    return kept | {"PYTHONPATH": str(folder)}


if __name__ == "__main__":
    for commit in FIRST, LATEST:
        print(installed(commit))
