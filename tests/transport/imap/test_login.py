import pytest
from imapclient import IMAPClient
from pydantic import ValidationError

from streamnb.config.imap import ImapSettings
from streamnb.transport.imap.login import CannotLogIn, log_in
from tests.transport.imap.server import PASSWORD


def test_each_way_of_logging_in_works(server):
    ways = [
        {"security": "starttls", "port": server.port},
        {"security": "none", "port": server.port},
        {"password": None, "password_command": f"echo {PASSWORD}; echo more"},
        {"password": None, "token_command": f"echo {PASSWORD}"},
    ]
    for changes in ways:
        with log_in(ImapSettings(**server.settings("ann", **changes))) as client:
            assert client.folder_exists("INBOX")
    assert "method=XOAUTH2" in (server.home / "dovecot.log").read_text()


def test_a_token_also_serves_where_only_the_standard_mechanism_is_offered(server, monkeypatch):
    monkeypatch.setattr(IMAPClient, "has_capability", lambda _, name: name != "AUTH=XOAUTH2")
    settings = server.settings("ann", password=None, token_command=f"echo {PASSWORD}")
    with log_in(ImapSettings(**settings)) as client:
        assert client.folder_exists("INBOX")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ca_file": None}, "cannot be trusted: self.signed"),
        ({"ca_file": None, "security": "starttls"}, "cannot be trusted: self.signed"),
        ({"host": "127.0.0.1"}, "cannot be trusted: IP address mismatch"),
        ({"ca_file": "absent.pem"}, "cannot read imap.ca_file"),
        ({"password": "not-" + PASSWORD}, "refused the login of ann"),
        ({"password": None}, "there is no password"),
        ({"password": None, "password_command": f"echo {PASSWORD}; false"}, "with status 1"),
    ],
)
def test_a_failed_login_names_its_cause_and_never_the_password(server, changes, cause):
    port = server.port if "security" in changes else server.tls_port
    with pytest.raises(CannotLogIn, match=cause) as caught:
        log_in(ImapSettings(**server.settings("ann", port=port, **changes)))
    assert PASSWORD not in str(caught.value)


def test_accounts_inherit_all_but_the_login_and_the_model():
    further = {"work": {"user": "bob", "token_command": "token"}}
    imap = ImapSettings(host="h", user="ann", password="p", action="tag", accounts=further)
    described = [(a.host, a.user, a.model, a.action, bool(a.password)) for a in imap.each()]
    assert described == [("h", "ann", "default", "tag", True), ("h", "bob", "work", "tag", False)]


@pytest.mark.parametrize(
    ("account", "cause"),
    [
        ({}, "needs a host and a user"),
        ({"user": "Ann"}, "named twice"),
        ({"user": "bob", "model": "default"}, "a model of its own"),
    ],
)
def test_accounts_that_would_mix_are_refused(account, cause):
    with pytest.raises(ValidationError, match=cause):
        ImapSettings(host="h", user="ann", accounts={"work": account})


def test_no_password_crosses_a_network_in_the_clear():
    with pytest.raises(ValidationError, match="loopback only"):
        ImapSettings(host="imap.example.org", security="none")
