"""Rounds, one after another, through lost connections."""

from collections.abc import Iterator
from contextlib import suppress

from imapclient import IMAPClient

from streamnb.errors import StreamnbError
from streamnb.transport.imap.account import Account
from streamnb.transport.imap.login import CannotLogIn, hang_up, log_in
from streamnb.transport.imap.refusals import LOST, TRIES, Refused, asked_wait, sleep
from streamnb.transport.imap.round import Round
from streamnb.transport.imap.sorter import Sorter

_LONGEST_PAUSE_SECONDS = 300


def rounds(sorter: Sorter, client: IMAPClient | None, once: bool) -> Iterator[Round]:
    """`client` is a connection to begin with. A run that stays never gives up."""
    settings, voice, failures = sorter.account, sorter.voice, 0
    while not voice.stop():
        progress = sorter.fetcher.progress
        try:
            client = client or log_in(settings)
            account = Account(client, voice.warn, voice.stop)
            while not voice.stop():
                yield sorter.round(account)
                if once:
                    break
                account.wait(settings.poll_seconds)
                failures = 0
            with suppress(*LOST):
                client.logout()
            return
        except (*LOST, Refused, CannotLogIn) as error:
            problem = str(error).rstrip(".")
            if not isinstance(error, CannotLogIn):
                problem = f"the connection to {settings.host} failed: {problem}"
            if sorter.fetcher.progress > progress:  # it has got further, as before a token expired
                failures = 0
            if once and failures + 1 >= TRIES:
                raise StreamnbError(f"{problem}. The next run goes on from here.") from None
            pause = max(asked_wait(error), min(2**failures, _LONGEST_PAUSE_SECONDS))
            voice.warn(f"{problem}. Trying again in {pause:g} s.")
            failures += 1
        finally:
            if client:
                hang_up(client)
            client = None
        sleep(pause, voice.stop)
