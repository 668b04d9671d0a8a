"""Rounds, one after another, through lost connections."""

from collections.abc import Iterator
from contextlib import suppress

from imapclient import IMAPClient

from streamnb.config.imap import AccountSettings
from streamnb.errors import StreamnbError
from streamnb.transport.imap.account import Account
from streamnb.transport.imap.login import CannotLogIn, hang_up, log_in
from streamnb.transport.imap.refusals import LOST, TRIES, Refused, asked_wait, sleep, will_pass
from streamnb.transport.imap.round import Round
from streamnb.transport.imap.sorter import Sorter
from streamnb.transport.imap.voice import Voice

_LONGEST_PAUSE_SECONDS = 300


def first_login(settings: AccountSettings, voice: Voice) -> IMAPClient | None:
    """Raises at once what trying again would not mend. None leaves that to `rounds`."""
    try:
        return log_in(settings)
    except CannotLogIn as error:
        if not will_pass(error):
            raise
        pause = asked_wait(error) or 1
        voice.warn(f"{str(error).rstrip('.')}. Trying again in {pause:g} s.")
        sleep(pause, voice.stop)
        return None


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
