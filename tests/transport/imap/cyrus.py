"""Real Cyrus, set up like the Dovecot of server.py.

Debian's cyrus-imapd cannot be installed beside dovecot-imapd, so .ci/run only unpacks it.
"""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.serve.mail_servers import GROUP, USER, running
from tests.support import missing
from tests.transport.imap.server import BARE, NO_MOVE, Server

_PROGRAMS = "/usr/lib/cyrus/bin:/opt/cyrus-imapd/usr/lib/cyrus/bin"
_MARKS = {"Rubbish": "\\Junk"}
_SETTINGS = """
configdirectory: {home}/state
partition-default: {home}/mail
sievedir: {home}/sieve
cyrus_user: {user}
cyrus_group: {group}
unixhierarchysep: no
autocreate_quota: 0
allowplaintext: yes
sasl_mech_list: PLAIN
sasl_pwcheck_method: alwaystrue
tls_server_cert: {home}/certificate.pem
tls_server_key: {home}/key.pem
imapidlepoll: 1
nomove_suppress_capabilities: MOVE CONDSTORE LIST-STATUS
bare_suppress_capabilities: MOVE CONDSTORE LIST-STATUS UIDPLUS IDLE NAMESPACE
"""
_SERVICES = """
SERVICES {{
  imap cmd="{imapd} -C {home}/imapd.conf" listen="127.0.0.1:{port}"
  imaps cmd="{imapd} -C {home}/imapd.conf -s" listen="127.0.0.1:{tls_port}"
  nomove cmd="{imapd} -C {home}/imapd.conf -s" listen="{no_move}:{tls_port}"
  bare cmd="{imapd} -C {home}/imapd.conf -s" listen="{bare}:{tls_port}"
}}
"""


class Cyrus(Server):
    def create(self, client, folder):
        if folder in _MARKS:
            client._imap._simple_command("CREATE", folder, f"(USE ({_MARKS[folder]}))")
        else:
            client.create_folder(folder)


@contextmanager
def cyrus():
    master, imapd = (shutil.which(name, path=_PROGRAMS) for name in ("master", "imapd"))
    if not (master and imapd):
        missing("Cyrus")
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None  # it waits for the disk a lot
    with tempfile.TemporaryDirectory(dir=in_memory) as name:
        server = Cyrus(home := Path(name))
        server.make_certificate()
        for folder in ("state/db", "state/socket", "state/proc", "mail"):
            (home / folder).mkdir(parents=True)
        places = {
            "port": server.port,
            "tls_port": server.tls_port,
            "no_move": NO_MOVE,
            "bare": BARE,
        }
        (home / "imapd.conf").write_text(_SETTINGS.format(home=home, user=USER, group=GROUP))
        (home / "cyrus.conf").write_text(_SERVICES.format(home=home, imapd=imapd, **places))
        server.hand_over()
        files = ["-C", home / "imapd.conf", "-M", home / "cyrus.conf", "-p", home / "master.pid"]
        with running([master, *files], home, server.port):
            yield server
