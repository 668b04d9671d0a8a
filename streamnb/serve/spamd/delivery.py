"""Where Dovecot is to put a message for one user.

Most mail servers scan once for all recipients, and before aliases are expanded. Only Dovecot knows
whose mailbox it is, so the user's own layer and correspondents have the last word here.
"""

import re

from streamnb.features.identity import split_message
from streamnb.runtime.sender_rules import KEEPING
from streamnb.serve.spamd.folders import INBOX, UserFolders
from streamnb.serve.spamd.models import UserModels
from streamnb.serve.spamd.verdict import Verdict

JUNK = "\\Junk"  # as deploy/mail/dovecot/file-mail.sieve reads it
_COPIES = ("forged", "look_alike")  # in a folder of the real sender's mail, they would pass for it
_FLAGGED = re.compile(rb"^x-spam-flag:\s*yes", re.IGNORECASE | re.MULTILINE)
_SCANNED = re.compile(
    rb"^x-(?:spam-status:.*\bSTREAMNB_|streamnb-class:|spam-score:)", re.IGNORECASE | re.MULTILINE
)
_FLAGGED_BY_US = re.compile(
    rb"^x-(?:spam-status:.*\bSTREAMNB_|streamnb-class:)", re.IGNORECASE | re.MULTILINE
)


async def folder_for(user: UserModels, message: bytes) -> str:
    """JUNK, a folder of the user's, or the inbox."""
    verdict = await user.scan(message)
    if _is_junk(verdict, split_message(message)[1]):
        return JUNK
    if verdict.rule in _COPIES:
        return INBOX
    return await UserFolders(user).sort(message) or INBOX


def _is_junk(verdict: Verdict, header: bytes) -> bool:
    if verdict.status == "known" or verdict.rule in (*KEEPING, "senders.junk"):
        return verdict.is_spam
    if _FLAGGED.search(header) and not _FLAGGED_BY_US.search(header):
        return True  # by another filter, which has its own reasons
    return verdict.is_spam and bool(_SCANNED.search(header))  # local mail is not scanned
