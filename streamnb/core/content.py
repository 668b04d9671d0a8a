"""Whether an event is the one that an entry was made from."""

import numpy as np
from numpy.typing import NDArray

from streamnb.core.entries import Entry
from streamnb.core.ledger import Ledger
from streamnb.features import identity
from streamnb.log.records import NAMED_BY_CONTENT, NO_DIGEST
from streamnb.packing import fields_of, header_of

_SAME_MESSAGE = 2 / 3  # of its tokens


def is_about(ledger: Ledger, entry: Entry, features: bytes, digest: int, format: int) -> bool:
    """The digest decides where it can, since a better reader finds other features."""
    if format == 1:
        return entry.id.startswith(identity.PREFIX) or features == ledger.features(entry)
    if digest == entry.digest != NO_DIGEST:
        return True
    stored = ledger.features(entry)
    if features == stored:
        return True
    if NO_DIGEST not in (entry.digest, digest) or not (_is_mail(stored) and _is_mail(features)):
        return False
    # One of the two was stored in format 1, which had no digests.
    if NAMED_BY_CONTENT in (entry.digest, digest):
        return True
    return bool(np.isin(_words(stored), _words(features)).mean() >= _SAME_MESSAGE)


def _words(features: bytes) -> NDArray[np.uint32]:
    return np.frombuffer(features[len(header_of(features)) :], np.uint32)


def _is_mail(features: bytes) -> bool:
    return {"sender", "received", "markup"} <= {f.name for f in fields_of(header_of(features))}
