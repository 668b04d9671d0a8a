"""Learn from what Dovecot leaves in a directory, where it outlasts a restart.

deploy/mail/dovecot/teach writes a file for each act of a user, named by its time. Its first line
says what was done, the second who did it, and acts.py knows the rest.
"""

import asyncio
import logging
import os
import stat
from pathlib import Path

from streamnb.errors import Rejected
from streamnb.features.identity import READ_BYTES
from streamnb.serve.gateway import Gateway
from streamnb.serve.spamd.acts import ACTS
from streamnb.serve.spamd.models import UserModels
from streamnb.serve.spamd.protocol import TEMPORARY

logger = logging.getLogger(__name__)
_POLL_SECONDS = 0.25


async def follow_moves(gateway: Gateway, directory: Path) -> None:
    """Runs until it is cancelled. A file goes only when its lessons are durable."""
    passed_over: set[str] = set()
    was_listed = True
    while True:
        try:
            names = {name for name in os.listdir(directory) if not name.startswith(".")}
        except OSError as error:
            if was_listed:
                logger.warning("no move is learned until spamd.moves can be read: %s", error)
            names, was_listed = set(), False
        else:
            was_listed = True
        passed_over &= names
        for name in sorted(names - passed_over):
            try:
                await _learn(gateway, _read(directory / name))
                (directory / name).unlink()
            except (Rejected, OSError) as error:
                if isinstance(error, Rejected) and error.kind in TEMPORARY:
                    break  # later moves of the same message must not overtake it
                logger.warning("%r is left in spamd.moves until the next start: %s", name, error)
                passed_over.add(name)
        await asyncio.sleep(_POLL_SECONDS)


def _read(path: Path) -> bytes:
    """Every mail user may write here, so it follows no link and waits on no pipe."""
    with open(path, "rb", opener=_open_as_it_is) as file:
        is_file = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        return file.read(READ_BYTES + 4096) if is_file else b""


def _open_as_it_is(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


async def _learn(gateway: Gateway, file: bytes) -> None:
    first, _, file = file.partition(b"\n")
    if (act := ACTS.get(first)) is None:
        raise Rejected("invalid", "it is no move")
    *lines, rest = file.split(b"\n", 1 + act.lines)
    if len(lines) <= act.lines or not lines[0]:
        raise Rejected("invalid", "it is cut short")
    user, *names = (line.decode(errors="replace") for line in lines)
    await act.handler(UserModels(gateway, user), names, rest)
