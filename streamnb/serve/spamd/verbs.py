"""What each verb asks of the worker, and what it answers."""

from streamnb.config.listeners import FOLDERS_PREFIX
from streamnb.errors import Rejected
from streamnb.serve.gateway import Gateway
from streamnb.serve.spamd.delivery import folder_for
from streamnb.serve.spamd.models import UserModels
from streamnb.serve.spamd.protocol import PONG, Request, success
from streamnb.serve.spamd.verdict import HAM, SPAM, THRESHOLD, Verdict


async def reply(gateway: Gateway, request: Request) -> list[bytes]:
    """The reply, in pieces."""
    verb, settings = request.verb, gateway.settings.spamd
    if verb in ("PING", "SKIP"):
        return [PONG if verb == "PING" else b""]
    user = request.headers.get("user", "")
    if verb == "SYMBOLS" and settings.moves and user.startswith(FOLDERS_PREFIX):
        # deploy/mail/dovecot/sort asks so, since spamc can send nothing else.
        recipient = UserModels(gateway, user.removeprefix(FOLDERS_PREFIX))
        text = (await folder_for(recipient, request.message)).encode()
        return [success({"Content-length": len(text), "Spam": f"False ; 0.0 / {THRESHOLD}"}) + text]
    models = UserModels(gateway, user)
    if verb == "TELL":
        return [success(await _tell(models, request))]
    # Exim asks for a report on every message, and an explanation costs many scans.
    verdict = await models.scan(request.message, verb.startswith("REPORT") and not request.is_old)
    return _render(request, verdict, settings.keep_verdicts)


def _render(request: Request, verdict: Verdict, keep_verdicts: bool) -> list[bytes]:
    verb, rest = request.verb, request.rest
    spam = {"Spam": f"{verdict.is_spam} ; {verdict.score} / {THRESHOLD}"}
    if verb == "CHECK":
        return [success(spam)]
    if verb in ("PROCESS", "HEADERS"):
        head, body = verdict.stamp(request.message, keep_verdicts)
        text = head + body if verb == "PROCESS" else head
    else:
        if verb == "SYMBOLS":
            text = verdict.symbol.encode() + (b"\r\n" if request.is_old else b"")
        else:
            text = verdict.report() if verb == "REPORT" or verdict.is_spam else b""
        if request.is_old:  # Exim cannot read any header beside Spam
            return [success(spam) + text]
    return [success({"Content-length": len(text) + sum(map(len, rest))} | spam) + text, *rest]


async def _tell(models: UserModels, request: Request) -> dict[str, str]:
    """As with spamd, the reply names only what changed."""
    headers = request.headers
    learn, forget = ("local" in headers.get(name, "").lower() for name in ("set", "remove"))
    label = headers.get("message-class", "").lower()
    if learn and forget:
        raise Rejected("protocol", "TELL cannot both set and remove local")
    if not (headers.get("set") or headers.get("remove")):
        raise Rejected("protocol", "TELL needs Set: local or Remove: local")
    if learn and label not in (SPAM, HAM):
        raise Rejected("protocol", "Message-class must be spam or ham")
    if not (learn or forget):
        return {}
    if not request.message.strip():
        raise Rejected("invalid", "the message is empty")
    if forget:
        return {"DidRemove": "local"} if await models.forget(request.message) else {}
    did = {"DidSet": "local"} if await models.teach(request.message, label) else {}
    # spamc -C looks only for "remote", the database that users share. Here it is the same one.
    if "remote" in headers["set"].lower():
        did["DidSet"] = "local,remote" if did else "remote"
    if "remote" in headers.get("remove", "").lower():
        did["DidRemove"] = "remote"
    return did
