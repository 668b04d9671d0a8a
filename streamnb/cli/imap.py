"""`streamnb imap`, a filter for people's own mail accounts, and the list of what it has moved."""

import json
import sys
from datetime import datetime
from getpass import getpass
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import SecretStr

from streamnb.cli.common import ConfigFlag, JsonFlag, StateFlag, Stop, printable
from streamnb.config.imap import AccountSettings
from streamnb.config.settings import Settings, load_settings
from streamnb.errors import StreamnbError
from streamnb.store.lock import require_state


def imap(
    once: Annotated[
        bool, typer.Option("--once", help="Learn and file once, and then end.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what --once would do, and change nothing.")
    ] = False,
    http: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="For the live page (default: 127.0.0.1:8480)."),
    ] = None,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Learn from IMAP folders, and file new mail."""
    settings = _with_passwords(_settings(config, state=state, http={"address": http}))
    stop = Stop.on_signals()
    from streamnb.cli.imap_service import sort_accounts

    sort_accounts(settings, stop, once=once or dry_run, dry_run=dry_run)


def moves(
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 50,
    as_json: JsonFlag = False,
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """List the mail that `imap` has moved or tagged, newest first."""
    from streamnb.monitoring.moves import recent_moves

    settings = _settings(config, state=state)
    require_state(settings.state)
    if not settings.monitoring.keep_subjects:  # then they are read from the server
        settings = _with_passwords(settings)
    listed = recent_moves(settings, limit)
    if as_json:
        print(json.dumps(listed))
    elif not listed:
        print("Nothing has been moved.")
    for move in () if as_json else listed:
        _show_move(move, with_account=len(settings.imap.each()) > 1)


def put_back(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="As `moves` lists them.")],
    state: StateFlag = None,
    config: ConfigFlag = None,
) -> None:
    """Return filed mail to INBOX, and learn that it is good."""
    from streamnb.cli.connection import connect
    from streamnb.monitoring import moves
    from streamnb.runtime.ports import Batch

    settings = _with_passwords(_settings(config, state=state))
    with connect(settings) as connection:
        for id in ids:
            labels = moves.put_back(settings, id)
            connection.process(Batch("imap", "imap", range(len(labels)), labels))
            print(printable(f"{id} is back in INBOX, and was learned as good mail."))


def _show_move(move: dict[str, Any], with_account: bool) -> None:
    when = datetime.fromtimestamp(move["time"]).strftime("%Y-%m-%d %H:%M")
    what = "tagged with" if move["action"] == "tag" else "moved to"
    whose = f" of {move['account']}" if with_account else ""
    since = "" if move["state"] == "filed" else f" ({move['state']} since)"
    print(printable(f"{when}  {move['id']}{whose}, {what} {move['folder']}{since}"))
    for name, key in (("From", "sender"), ("Subject", "subject"), ("Why", "reason")):
        if move[key]:
            print(printable(f"    {name:8} {move[key]}"))


def _settings(config: Path | None, **flags: Any) -> Settings:
    settings = load_settings(config, **flags)
    if not settings.imap.each():
        raise StreamnbError(
            "no account is named. Set host and user under [imap] in a file, and give that with "
            "--config; docs/imap.md has an example."
        )
    return settings


def _with_passwords(settings: Settings) -> Settings:
    """On a terminal, it asks for those that the settings lack."""
    if sys.stdin is None or not sys.stdin.isatty():
        return settings

    def completed(account: AccountSettings) -> AccountSettings:
        if account.has_secret or not (account.host and account.user):
            return account
        password = SecretStr(getpass(f"Password of {account.user}: "))
        return account.model_copy(update={"password": password})

    accounts = {name: completed(account) for name, account in settings.imap.accounts.items()}
    imap = completed(settings.imap).model_copy(update={"accounts": accounts})
    return settings.model_copy(update={"imap": imap})


COMMANDS = (imap, moves, put_back)
