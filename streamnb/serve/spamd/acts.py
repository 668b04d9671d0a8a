"""What a user's acts in Dovecot teach: moving and sending mail, and renaming and deleting folders.

Each handler takes the lines of a file in `spamd.moves` after its first two, and then the rest.
"""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from streamnb.serve.spamd.folders import INBOX, UserFolders
from streamnb.serve.spamd.models import UserModels
from streamnb.serve.spamd.verdict import HAM, SPAM
from streamnb.transport.folders import Folder, Role, folder

_PAGE_BREAK = b"\f\n"  # between the messages that `doveadm -f pager fetch` prints


async def _move(user: UserModels, names: list[str], message: bytes) -> None:
    """The old folder and its special-use mark, and the new ones. An upload has no old folder."""
    old, new = _folder(user, *names[:2]), _folder(user, *names[2:])
    folders, is_upload = UserFolders(user), not old.name
    if new.role is Role.SENT and (is_upload or old.role is Role.DRAFTS):
        await user.note_sent([message])
    if is_upload or not (new.role.teaches and message.strip()):
        return
    if new.role is Role.JUNK:
        await user.teach(message, SPAM)
        await folders.teach(message, None)
        return
    if old.role is Role.JUNK:
        await user.teach(message, HAM)
    if new.role is Role.PLAIN:
        await folders.teach(message, new.name)
    elif new.role is Role.INBOX and old.role is Role.PLAIN:
        await folders.teach(message, INBOX)
    elif Role.INBOX in (old.role, new.role):
        await folders.note_unsorted(message)


async def _sent(user: UserModels, names: list[str], headers: bytes) -> None:
    await user.note_sent(headers.split(_PAGE_BREAK))


async def _rename(user: UserModels, names: list[str], rest: bytes) -> None:
    """The old name, and the new. Many mail programs delete a folder by moving it into Trash."""
    old, new = _folder(user, names[0]), _folder(user, names[1])
    await UserFolders(user).rename(old.name, new.name if new.role is Role.PLAIN else None)


async def _delete(user: UserModels, names: list[str], rest: bytes) -> None:
    await UserFolders(user).delete(_folder(user, names[0]).name)


def _folder(user: UserModels, name: str, mark: str = "") -> Folder:
    return folder(name, user.gateway.settings.folders, marks=[mark])


class Act(NamedTuple):
    lines: int
    handler: Callable[[UserModels, list[str], bytes], Awaitable[None]]


ACTS = {  # by a file's first line
    b"streamnb move": Act(4, _move),
    b"streamnb sent": Act(0, _sent),
    b"streamnb rename": Act(2, _rename),
    b"streamnb delete": Act(1, _delete),
}
