"""What the user's handling of a message says about it, and where mail of each class goes.

A move, a rescue and an answer are labels. That mail was read, left or archived only suggests that
it is good: such a label is inferred. It counts only where the model agrees, or else one missed spam
that is opened would make it miss the next. It is withdrawn when the message is deleted.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from streamnb.config.folders import FolderSettings
from streamnb.events import MAX_NAME
from streamnb.transport.folders import Folder, Role
from streamnb.transport.imap.notes import HAM, SPAM, Message, Notes

_FILED_INTO = (Role.JUNK, Role.PLAIN)
_DELETED_FOR_ONE_KEPT = 4


class Judgement(NamedTuple):
    label: str | None
    inferred: bool = False


NOTHING, INFERRED = Judgement(None), Judgement(HAM, inferred=True)


def class_of(folder: Folder) -> str:
    return {Role.JUNK: SPAM, Role.PLAIN: folder.name[-MAX_NAME:]}.get(folder.role, HAM)


def targets(
    folders: Mapping[str, Folder], settings: FolderSettings, marked: Collection[str]
) -> dict[str, str]:
    """The folder for each class but ham, which stays. The server has `marked` its own Junk."""

    def preference(name: str) -> tuple[bool, bool, int, str]:
        return folders[name].name not in settings.junk, name not in marked, len(name), name

    chosen = [name for name in folders if folders[name].role in _FILED_INTO]
    found = {class_of(folders[name]): name for name in sorted(chosen, key=preference, reverse=True)}
    found.pop(HAM, None)
    return found


@dataclass
class Judge:
    notes: Notes
    folders: Mapping[str, Folder]

    def judgement(self, message: Message) -> Judgement:
        """The label that should be in force. An inferred one still needs the model's word."""
        standing = Judgement(message.taught, message.inferred)
        if message.moving or (message.new and message.in_inbox()):
            return standing
        classes = self._classes_by_role(message)
        if Role.JUNK in classes and message.filed != SPAM:
            return Judgement(SPAM)
        if message.back and Role.JUNK not in classes:  # on Gmail, its label stays
            return Judgement(HAM)
        if message.mine or message.stub:
            return standing if message.taught == SPAM else NOTHING
        if chosen := [name for name in classes.get(Role.PLAIN, ()) if name != message.filed]:
            return Judgement(HAM if Role.INBOX in classes else chosen[-1])
        if Role.JUNK in classes or Role.PLAIN in classes:  # it lies where we put it
            return standing
        was_spam = SPAM in (message.filed, message.taught)
        if Role.HAM in classes or (was_spam and Role.ARCHIVE in classes):
            return Judgement(HAM)
        if message.filed or (message.taught and not message.inferred):
            return standing  # putting mail away does not take it out of its class
        return self._of_unsorted_mail(message, classes.keys())

    def note_habit(self) -> None:
        """To someone who deletes nearly all that they read, deleting says nothing of a message."""
        facts, kept, deleted = self.notes.facts, 0, 0
        for message in self.notes.messages.values():
            if message.id and message.read and message.taught in (HAM, None) and not message.filed:
                if _is_deleted(self._classes_by_role(message).keys()):
                    deleted += message.agreed is not False
                else:
                    kept += message.taught == HAM
        if deleted > _DELETED_FOR_ONE_KEPT * (kept + 1):
            facts.deletes_good_mail = True
        elif kept > 2 * deleted:  # the gap keeps a day's unsorted mail from turning it back
            facts.deletes_good_mail = False

    def _of_unsorted_mail(self, message: Message, roles: Collection[Role]) -> Judgement:
        if Role.IGNORED in roles and Role.INBOX not in roles and Role.ARCHIVE not in roles:
            return NOTHING
        if message.answered:
            return Judgement(HAM)
        if _is_deleted(roles):
            is_meant = self.notes.facts.deletes_good_mail and message.read and message.id
            return INFERRED if is_meant else NOTHING
        is_unjudged = Role.INBOX in roles and not (message.read or message.taught)
        return NOTHING if is_unjudged else INFERRED

    def _classes_by_role(self, message: Message) -> dict[Role, list[str]]:
        classes = defaultdict(list)
        for place in message.places:
            folder = self.folders[place.folder]
            role = (
                Role.HAM if class_of(folder) == HAM and folder.role is Role.PLAIN else folder.role
            )
            classes[role].append(class_of(folder))
        return classes


def _is_deleted(roles: Collection[Role]) -> bool:
    """Some servers show the trash in All Mail too."""
    return not roles or (Role.TRASH in roles and set(roles) <= {Role.TRASH, Role.ALL})
