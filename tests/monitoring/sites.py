"""Workers that filter mail and have named tokens: two on Kafka behind spamd, and one on IMAP."""

import json
import re
from contextlib import contextmanager
from itertools import count

from tests.broker import fragile_broker
from tests.serve.mail import message, spamc, train
from tests.server import serving
from tests.support import wait_for
from tests.transport.imap.server import dovecot
from tests.transport.imap.user import User

_TOKENS = {
    "ann": {"token": "ann-key", "may": ["read", "teach"]},
    "guest": {"token": "guest-key", "may": ["read"]},
}
_SETTINGS = {
    "http__token": "admin-key",
    "http__tokens": json.dumps(_TOKENS),
    "model__audit": 1,  # so that every verdict is in the list to review
    "models": json.dumps({"busy": {}, "fraud": {}, "plain": {"kind": "classic"}}),
    "monitoring__models": 1,
    "monitoring__keep_subjects": True,
}


class OnKafka:
    """The page is that of `server`. The lessons came through `other`."""

    def __init__(self, broker, server, other):
        self.broker, self.server, self.other, self._numbers = broker, server, other, count(1)

    def mail(self, kind, subject):
        raw = message(kind, next(self._numbers))
        return re.sub(rb"Subject: .*", f"Subject: {subject}".encode(), raw)

    def receive(self, kind):
        """Returns the subject, once the message has its verdict."""
        subject = f"{kind}{next(self._numbers):03}x"
        spamc(self.server, "-y", "-u", "reader", stdin=self.mail(kind, subject))
        return subject


class OnImap:
    def __init__(self, server, user):
        self.server, self.user = server, user

    def receive(self, kind, **headers):
        """Returns the subject, once the message has its verdict."""
        subject = self.user.receive(kind, **headers)
        wait_for(lambda: subject in self.server.http.get("/v1/live/verdicts").text, "the verdict")
        return subject


@contextmanager
def on_kafka(folder):
    with fragile_broker() as broker:
        settings = _SETTINGS | broker.settings() | {"spamd": True}
        with serving(folder / "a", **settings) as ours, serving(folder / "b", **settings) as other:
            train(other)
            wait_for(lambda: ours.models().get("default", {}).get("version") == 60, "the lessons")
            yield OnKafka(broker, ours, other)


@contextmanager
def on_imap(folder):
    with dovecot() as mail_server:
        (user := User(mail_server)).live_through_history()
        account = {f"imap__{key}": value for key, value in mail_server.settings(user.name).items()}
        with serving(folder, verb="imap", **_SETTINGS | account) as server:
            wait_for(lambda: "New mail" in server.log, "the first round")
            yield OnImap(server, user)
        user.client.shutdown()
