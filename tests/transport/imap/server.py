"""Real Dovecot with many accounts, TLS, and servers that lack extensions."""

import itertools
import os
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from imapclient import IMAPClient

from tests.serve.mail_servers import ACCOUNT, GROUP, USER, running
from tests.support import free_port, program

PASSWORD = "sésame-9f3"
NO_MOVE, BARE = "127.0.0.2", "127.0.0.3"  # at these it offers fewer extensions
_CONFIGURATION = """
    base_dir = {home}/run
    state_dir = {home}/state
    log_path = {home}/dovecot.log
    default_internal_user = {user}
    default_internal_group = {group}
    default_login_user = {user}
    first_valid_uid = 1
    protocols = imap
    listen = 127.0.0.1, 127.0.0.2, 127.0.0.3
    ssl_cert = <{home}/certificate.pem
    ssl_key = <{home}/key.pem
    auth_mechanisms = plain xoauth2 oauthbearer
    auth_failure_delay = 0
    mail_location = maildir:~/Maildir
    mail_fsync = never
    passdb {{
      driver = static
      args = password={password}
    }}
    userdb {{
      driver = static
      args = uid={user} gid={group} home={home}/users/%n
    }}
    service anvil {{
      chroot =
      unix_listener anvil-auth-penalty {{
        mode = 0
      }}
    }}
    service imap-login {{
      chroot =
      inet_listener imap {{
        port = {port}
      }}
      inet_listener imaps {{
        port = {tls_port}
      }}
    }}
    local 127.0.0.2 {{
      imap_capability = IMAP4rev1 IDLE UIDPLUS
    }}
    local 127.0.0.3 {{
      imap_capability = IMAP4rev1
    }}
    namespace {{
      type = public
      prefix = Team.
      location = maildir:~/Team
      list = children
      subscriptions = no
    }}
    namespace inbox {{
      inbox = yes
      mailbox Rubbish {{
        special_use = \\Junk
      }}
      mailbox Everything {{
        special_use = \\All
      }}
    }}
"""


class Server:
    def __init__(self, home):
        self.home, self.port, self.tls_port = home, free_port(), free_port()
        self.certificate = home / "certificate.pem"
        self._numbers = itertools.count()

    def new_user(self):
        return f"user{next(self._numbers)}"

    def client(self, user):
        client = IMAPClient("127.0.0.1", self.port, ssl=False, timeout=600)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # APPEND takes 40 ms
        client.plain_login(user, PASSWORD)
        return client

    def settings(self, user, /, **changes):
        tls = {"host": "localhost", "port": self.tls_port, "ca_file": str(self.certificate)}
        return tls | {"user": user, "password": PASSWORD} | changes

    def create(self, client, folder):
        client.create_folder(folder)

    def make_certificate(self):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        request += f" -addext subjectAltName=DNS:localhost,IP:{NO_MOVE},IP:{BARE}"
        request += " -keyout key.pem -out certificate.pem"
        command = [program("openssl"), *request.split()]
        subprocess.run(command, cwd=self.home, check=True, capture_output=True)

    def hand_over(self):
        for path in [self.home, *self.home.rglob("*")]:
            os.chown(path, ACCOUNT.pw_uid, ACCOUNT.pw_gid)


class Dovecot(Server):
    def admin(self, *arguments):
        command = [program("doveadm"), "-c", self.home / "dovecot.conf", *arguments]
        subprocess.run(command, check=True, capture_output=True)


@contextmanager
def dovecot():
    with tempfile.TemporaryDirectory() as name:  # pytest's own is closed to other users
        server = Dovecot(home := Path(name))
        server.make_certificate()
        ports = {"port": server.port, "tls_port": server.tls_port}
        text = _CONFIGURATION.format(home=home, user=USER, group=GROUP, password=PASSWORD, **ports)
        (home / "dovecot.conf").write_text(text, encoding="utf-8")
        server.hand_over()
        with running([program("dovecot"), "-F", "-c", home / "dovecot.conf"], home, server.port):
            yield server
