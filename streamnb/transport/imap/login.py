"""From the settings to a connection that is logged in. No secret leaves this module."""

import ssl
import subprocess
from contextlib import ExitStack, suppress

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from streamnb.config.imap import AccountSettings
from streamnb.errors import StreamnbError
from streamnb.transport.imap.refusals import will_pass

_TIMEOUT_SECONDS = 60
_COMMAND_SECONDS = 120  # it may wait for a passphrase


class CannotLogIn(StreamnbError):
    pass


def log_in(settings: AccountSettings) -> IMAPClient:
    secret = _secret(settings)
    port = settings.port or (993 if settings.security == "tls" else 143)
    where = f"{settings.host} port {port}"
    try:
        with ExitStack() as on_failure:
            context = _context(settings)
            client = IMAPClient(
                settings.host,
                port,
                ssl=settings.security == "tls",
                ssl_context=context,
                timeout=_TIMEOUT_SECONDS,
            )
            on_failure.callback(hang_up, client)
            if settings.security == "starttls":
                client.starttls(context)
            _authenticate(client, settings, secret)
            on_failure.pop_all()
            return client
    except ssl.SSLCertVerificationError as error:
        problem = (
            f"the certificate of {where} cannot be trusted: {error.verify_message.rstrip('.')}. "
            "Check imap.host; for an authority of your own, set imap.ca_file."
        )
    except LoginError as error:
        problem = f"{where} refused the login of {settings.user} ({error})"
        if not will_pass(error):
            problem += (
                ". Check imap.user and the password; many providers want an app password, or a "
                "token from imap.token_command."
            )
    except (OSError, UnicodeError, IMAPClientError) as error:
        problem = f"cannot connect to {where}: {error}. Check imap.host, port and security."
    raise CannotLogIn(problem.replace(secret, "***"))  # a server may quote what it was sent


def hang_up(client: IMAPClient) -> None:
    with suppress(OSError):
        client.shutdown()


def _context(settings: AccountSettings) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=settings.ca_file and settings.ca_file.expanduser())
    except OSError as error:
        raise CannotLogIn(f"cannot read imap.ca_file {settings.ca_file}: {error}") from None


def _authenticate(client: IMAPClient, settings: AccountSettings, secret: str) -> None:
    if settings.token_command and client.has_capability("AUTH=XOAUTH2"):
        client.oauth2_login(settings.user, secret)
    elif settings.token_command:
        client.oauthbearer_login(settings.user, secret)
    elif client.has_capability("AUTH=PLAIN"):  # unlike LOGIN, it takes any character
        client.plain_login(settings.user, secret)
    elif client.has_capability("LOGINDISABLED"):
        raise LoginError("it takes no password on this connection")
    elif (settings.user + secret).isascii() and secret.isprintable():
        client.login(settings.user, secret)
    else:
        raise LoginError("it takes only names and passwords in printable ASCII")


def _secret(settings: AccountSettings) -> str:
    """A command runs for each connection, since tokens expire."""
    name = "token_command" if settings.token_command else "password_command"
    if not (command := getattr(settings, name)):
        if not settings.password:
            raise CannotLogIn(
                "there is no password: set imap.password_command, imap.token_command or "
                "STREAMNB_IMAP__PASSWORD"
            )
        return settings.password.get_secret_value()
    try:
        done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, timeout=_COMMAND_SECONDS)
        secret = done.stdout.decode().partition("\n")[0].removesuffix("\r")
    except subprocess.TimeoutExpired:
        raise CannotLogIn(f"imap.{name} did not end within {_COMMAND_SECONDS} seconds") from None
    except UnicodeError:
        raise CannotLogIn(f"imap.{name} printed something that is not UTF-8") from None
    if done.returncode or not secret:
        what = f"ended with status {done.returncode}" if done.returncode else "printed nothing"
        raise CannotLogIn(f"imap.{name} {what}")
    return secret
