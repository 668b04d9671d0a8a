"""Following folders that are renamed or deleted.

IMAP tells neither: a folder is no longer listed, and perhaps another one is.
"""

from collections import Counter
from collections.abc import Iterator

from streamnb.transport.folders import Role, decode_name
from streamnb.transport.imap.labels import class_of
from streamnb.transport.imap.model import AccountModel
from streamnb.transport.imap.notes import HAM, SPAM, Message, Notes
from streamnb.transport.imap.survey import Survey


def follow_folders(
    notes: Notes, survey: Survey, model: AccountModel
) -> Iterator[tuple[str, str | None]]:
    """Yields each class whose folder has gone, with its new name, or None if it is retired."""
    named = {label for m in notes.messages.values() for label in (m.taught, m.filed) if label}
    for old in sorted(named - survey.targets.keys() - {HAM, SPAM}):
        members = [m for m in notes.messages.values() if old in (m.taught, m.filed)]
        new = _new_name(old, members, notes, survey)
        model.change_class(old, new)
        for message in members:
            message.taught = new if message.taught == old else message.taught
            message.filed = new if message.filed == old else message.filed
        notes.save(members)
        yield old, new


def _new_name(old: str, members: list[Message], notes: Notes, survey: Survey) -> str | None:
    """That of a new folder which holds most of its mail, or has its numbers if it was empty."""
    folders = survey.folders
    appeared = {n for n in folders.keys() - notes.statuses.keys() if folders[n].role is Role.PLAIN}
    kept = [m for m in members if any(folders[place.folder].role.teaches for place in m.places)]
    holding = Counter(place.folder for m in kept for place in m.places if place.folder in appeared)
    for name, number in holding.most_common(1):
        if 2 * number > len(kept):
            return class_of(folders[name])
    before = [status[:3] for name, status in notes.statuses.items() if decode_name(name) == old]
    alike = [n for n in appeared & survey.statuses.keys() if survey.statuses[n][:3] in before]
    return class_of(folders[alike[0]]) if len(alike) == 1 else None
