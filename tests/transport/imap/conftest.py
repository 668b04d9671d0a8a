import pytest

from tests.transport.imap.cyrus import cyrus as start_cyrus
from tests.transport.imap.server import dovecot as start_dovecot
from tests.transport.imap.sorting import Sorting
from tests.transport.imap.stand_in import stand_in
from tests.transport.imap.user import User


@pytest.fixture(scope="session")
def dovecot():
    with start_dovecot() as server:
        yield server


@pytest.fixture(scope="session")
def cyrus():
    with start_cyrus() as server:
        yield server


@pytest.fixture
def server(request):
    """Dovecot, except in a test that is marked with `on_both`."""
    return request.getfixturevalue(getattr(request, "param", "dovecot"))


@pytest.fixture
def newcomer(server):
    """An account with folders, and no mail."""
    user = User(server)
    yield user
    user.client.shutdown()


@pytest.fixture
def user(newcomer):
    """An account with a history of three classes."""
    newcomer.live_through_history()
    return newcomer


@pytest.fixture
def provider(server):
    with stand_in(server) as proxy:
        yield proxy


@pytest.fixture
def sorting(server, newcomer, start):
    def sorting(settings=None, **changes):
        return Sorting(start(imap=server.settings(newcomer.name, **changes), **settings or {}))

    return sorting


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that would have been slept."""
    asked = []
    for module in ("account", "loop"):
        monkeypatch.setattr(f"streamnb.transport.imap.{module}.sleep", lambda s, _: asked.append(s))
    return asked
