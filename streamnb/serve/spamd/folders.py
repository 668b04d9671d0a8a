"""A user's folder model: where new mail goes, and what the user's moves and folders teach it."""

from streamnb.config.listeners import FOLDERS_PREFIX
from streamnb.events import MAX_NAME, Prediction
from streamnb.features.identity import mail_id
from streamnb.runtime.worker import Worker
from streamnb.serve.spamd.models import UserModels
from streamnb.serve.spamd.verdict import Verdict

INBOX = "INBOX"
_FEWEST_INBOX_LESSONS = 5  # with fewer, the model's leaning to a folder means nothing
_MOST_BEFORE_SORTING = 100  # lessons for the inbox, while the user has sorted nothing


class UserFolders:
    def __init__(self, user: UserModels) -> None:
        self._user, self._model = user, (FOLDERS_PREFIX + user.source)[:MAX_NAME]

    async def sort(self, message: bytes) -> str | None:
        """The folder for a message that is being delivered, if the model is sure of one."""
        prediction = await self._user.predict(self._model, message)
        if folder := Verdict.of(prediction).label:
            return folder
        await self._infer_inbox(message, prediction)
        return None

    async def teach(self, message: bytes, folder: str | None) -> None:
        """None: the message belongs in no folder."""
        label = folder and folder[-MAX_NAME:]
        content = {"label": label, "mail_base64": message} if label else {"forget": True}
        await self._user.ask([self._user.event(self._model, id=mail_id(message), **content)])

    async def note_unsorted(self, message: bytes) -> None:
        """The user has archived or rescued it, and so has not said where it belongs."""
        await self._infer_inbox(message, await self._user.predict(self._model, message))

    async def rename(self, old: str, new: str | None) -> None:
        """The folders inside it go along. None: they are deleted, or no longer for sorting."""
        labels = await self._lessons()
        # Dovecot does not tell its separator. Where that is a dot, no name has a slash.
        inside = old + ("/" if any("/" in name for name in (old, new or "", *labels)) else ".")
        for label in labels:
            if label == INBOX or not (label == old or label.startswith(inside)):
                continue
            if new is None:
                await self._user.gateway.operate("retire", model=self._model, label=label)
            else:
                renamed = (new + label.removeprefix(old))[-MAX_NAME:]
                await self._user.gateway.operate(
                    "rename", model=self._model, old=label, new=renamed
                )

    async def delete(self, folder: str) -> None:
        """IMAP leaves the folders inside it."""
        if folder in await self._lessons():
            await self._user.gateway.operate("retire", model=self._model, label=folder)

    async def _infer_inbox(self, message: bytes, prediction: Prediction) -> None:
        """Moves show only what leaves the inbox, and a model that knew no more would file all mail.

        So mail that nobody has sorted is a lesson for the inbox, until the user moves it. That is
        only inferred, and so it overrules neither a person's label nor the model's best guess.
        """
        if "known_label" in prediction:
            return
        if prediction["label"] in (None, INBOX):
            has_sorted = len(prediction["probabilities"]) > 1
            teaches = has_sorted or prediction["version"] < _MOST_BEFORE_SORTING
        else:
            lacks_inbox = (await self._lessons()).get(INBOX, 0) < _FEWEST_INBOX_LESSONS
            teaches = lacks_inbox or prediction.get("needs") == INBOX
        if teaches:
            await self.teach(message, INBOX)

    async def _lessons(self) -> dict[str, int]:
        def by_class(worker: Worker) -> dict[str, int]:
            named = worker.fold.models.get(self._model)
            return named.model.class_lessons() if named else {}

        gateway = self._user.gateway
        return await gateway.call(by_class, gateway.settings.spamd.answer_seconds)
