"""When a server says no: whether that will pass, and how long to wait for it."""

import re
import time
from collections.abc import Callable

from imapclient.exceptions import IMAPClientError

TRIES = 4

# The response codes are those of RFC 5530, and Gmail's. Exchange has only its words.
_PASSING = re.compile(
    r"\[(?:UNAVAILABLE|INUSE|LIMIT|THROTTLED)\]|throttl|back-?off|try again|temporar",
    re.IGNORECASE,
)
_ASKED_WAIT = re.compile(r"Backoff Time: ?(\d{1,12}) ?milliseconds", re.IGNORECASE)
_LONGEST_WAIT_SECONDS = 3600


class Refused(Exception):
    """The server said no to one command, and the connection goes on."""


class Throttled(Exception):
    """The server goes on asking us to wait, so no other command would fare better."""


LOST = (OSError, IMAPClientError, Throttled)  # what ends a connection


def will_pass(error: Exception) -> bool:
    return _PASSING.search(str(error)) is not None and "AUTHENTICATIONFAILED" not in str(error)


def asked_wait(error: Exception) -> float:
    """The seconds that the server has asked us to wait, or 0."""
    found = _ASKED_WAIT.search(str(error))
    return min(int(found[1]) / 1000, _LONGEST_WAIT_SECONDS) if found else 0


def sleep(seconds: float, stop: Callable[[], bool]) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0 and not stop():
        time.sleep(min(left, 0.1))
