"""Labels that come after their event has left the window. They wait, and it will not come."""

import logging
import math
import time
from collections import Counter
from collections.abc import Iterable

from streamnb.core.ports import Key
from streamnb.runtime.ports import Intake

logger = logging.getLogger(__name__)

_FACT = "labels too late"
_WARN_EVERY_SECONDS = 60


class TooLate:
    def __init__(self, intake: Intake, window_size: int) -> None:
        self._intake, self._window_size = intake, window_size
        self._warned_at = -math.inf

    @property
    def count(self) -> int:
        """That this state has seen."""
        return int(self._intake.fact(_FACT) or 0)

    def among(self, waiting: Iterable[Key]) -> Counter[str]:
        """Count them by model, and tell the user."""
        late = self._intake.pending.have_expired(waiting)
        if not late:
            return Counter()
        self._intake.set_fact(_FACT, self.count + len(late))
        if time.monotonic() - self._warned_at > _WARN_EVERY_SECONDS:
            self._warned_at, (model, id) = time.monotonic(), min(late)
            logger.warning(
                "labels come too late, and teach nothing: %s so far, such as for id %r of model "
                "%r. An event waits for its label only for %s further inputs. Raise "
                "limits.pending_events, or send those events again.",
                *(f"{self.count:,}", id, model, f"{self._window_size:,}"),
            )
        return Counter(model for model, _ in late)
