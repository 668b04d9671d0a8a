"""Real mail servers, unprivileged on loopback, with the configuration in deploy/mail."""

import grp
import imaplib
import os
import pwd
import shlex
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import ROOT, free_port, program, wait_for

ACCOUNT = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
USER, GROUP = ACCOUNT.pw_name, grp.getgrgid(ACCOUNT.pw_gid).gr_name


@contextmanager
def installed(spamd_port, moves="/nonexistent"):
    """A copy of deploy/mail in which only the paths and the worker's port differ."""
    with tempfile.TemporaryDirectory() as name:  # pytest's own is closed to other users
        home = Path(name)
        shutil.copytree(ROOT / "deploy" / "mail", home, dirs_exist_ok=True)
        changes = {
            "/etc/dovecot/streamnb": f"{home}/dovecot",
            "/etc/streamnb": str(home),
            "/var/spool/streamnb": str(moves),
            "/usr/bin/spamc": program("spamc"),
        }
        for path in [home, *home.rglob("*")]:
            if path.is_file():
                text = path.read_text().replace("7830", str(spamd_port))
                for old, new in changes.items():
                    text = text.replace(old, new)
                path.write_text(text)
            os.chown(path, ACCOUNT.pw_uid, ACCOUNT.pw_gid)
        yield home


@contextmanager
def running(command, home, port):
    """A server that is not root, from when it listens on `port`."""
    who = {"user": USER, "group": GROUP, "extra_groups": []} if os.geteuid() == 0 else {}
    process = subprocess.Popen(command, cwd=home, stdin=subprocess.DEVNULL, **who)

    def listens():
        assert process.poll() is None, f"{command} ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listens, command[0])
        yield process
    except BaseException:
        for log in home.glob("*.log"):
            print(log.read_text(errors="replace"))
        raise
    finally:
        process.terminate()
        process.wait(120)


@contextmanager
def dovecot(home, store="maildir:~/Maildir"):
    """Yields the port of LMTP, and an IMAP client of the user ann@example.org."""
    imap, lmtp = free_port(), free_port()
    (home / "dovecot.conf").write_text(f"""
        base_dir = {home}/run
        state_dir = {home}/state
        log_path = {home}/dovecot.log
        default_internal_user = {USER}
        default_internal_group = {GROUP}
        default_login_user = {USER}
        first_valid_uid = 1
        protocols = imap lmtp
        listen = 127.0.0.1
        hostname = mx.example.org
        ssl = no
        mail_location = {store}
        passdb {{
          driver = static
          args = password=secret
        }}
        userdb {{
          driver = static
          args = uid={USER} gid={GROUP} home={home}/users/%n
        }}
        service anvil {{
          chroot =
        }}
        service imap-login {{
          chroot =
          inet_listener imap {{
            port = {imap}
          }}
        }}
        service lmtp {{
          inet_listener lmtp {{
            port = {lmtp}
          }}
        }}
        namespace inbox {{
          inbox = yes
          mailbox Verschickt {{
            special_use = \\Sent
          }}
          mailbox Oubliette {{
            special_use = \\Trash
          }}
        }}
        !include {home}/dovecot/95-streamnb.conf
    """)
    with (
        running([program("dovecot"), "-F", "-c", home / "dovecot.conf"], home, imap),
        imaplib.IMAP4("127.0.0.1", imap, timeout=120) as client,
    ):
        client.login("ann@example.org", "secret")
        yield lmtp, client


@contextmanager
def exim(home, lmtp_port):
    """Yields the port of SMTP. All mail goes on to `lmtp_port`."""
    port = free_port()
    (home / "exim.conf").write_text(f"""
        exim_user = {USER}
        exim_group = {GROUP}
        primary_hostname = mx.example.org
        spool_directory = {home}/spool
        log_file_path = {home}/exim-%s.log
        pid_file_path = {home}/exim.pid
        local_interfaces = 127.0.0.1.{port}
        keep_environment =
        tls_advertise_hosts =
        acl_smtp_rcpt = accept
        acl_smtp_data = check_data
        .include {home}/exim/main.conf
        begin acl
        check_data:
          .include {home}/exim/acl_data.conf
          accept
        begin routers
        all:
          driver = accept
          transport = dovecot
        begin transports
        dovecot:
          driver = smtp
          protocol = lmtp
          hosts = 127.0.0.1
          port = {lmtp_port}
          allow_localhost
    """)
    with running([program("exim4"), "-C", home / "exim.conf", "-bdf"], home, port):
        yield port


@contextmanager
def rspamd(home):
    """Yields the port of its scanner. With no other rule or plugin, it looks nothing up."""
    port = free_port()
    (home / "domains").write_text("org\n")  # the whole list takes seconds to compile
    with socket.socket(type=socket.SOCK_DGRAM) as dns:
        dns.bind(("127.0.0.1", 0))  # its name server, should it ask after all
        (home / "rspamd.conf").write_text(f"""
            options {{
              pidfile = "{home}/rspamd.pid"; tempdir = "{home}"; hs_cache_dir = "{home}";
              cache_file = "{home}/symbols"; control_socket = "{home}/control";
              filters = ""; disable_monitoring = true; disable_hyperscan = true;
              url_tld = "{home}/domains";
              dns {{ nameserver = ["127.0.0.1:{dns.getsockname()[1]}"]; }}
            }}
            logging {{ type = "file"; filename = "{home}/rspamd.log"; level = "error"; }}
            lang_detection {{ languages_enable = ["en"]; }}
            actions {{ reject = 15; add_header = 6; }}
            worker "normal" {{ bind_socket = "127.0.0.1:{port}"; count = 1; }}
            modules {{ path = "$PLUGINSDIR/external_services.lua"; }}
            external_services {{
              .include "{home}/rspamd/external_services.conf"
            }}
            group "external_services" {{
              .include "{home}/rspamd/external_services_group.conf"
            }}
        """)
        command = [program("rspamd"), "--no-fork", "--config", "rspamd.conf", f"--var=DBDIR={home}"]
        with running(command, home, port):
            yield port


@contextmanager
def milter(home):
    """Yields a function that passes a message through spamass-milter, as a mail server would.

    It gives the header X-Spam-Status that the milter adds, or else "rejected".
    """
    port = free_port()
    address = f"inet:{port}@127.0.0.1"
    [setting] = shlex.split((home / "milter/spamass-milter").read_text(), comments=True)
    options = setting.removeprefix("OPTIONS=").split()

    def scan(raw):
        head, body = raw.decode().split("\n\n", 1)
        headers = (line.split(": ", 1) for line in head.split("\n"))
        script = f"""
            mt.set_timeout(100)
            c = mt.connect("{address}")
            mt.macro(c, SMFIC_CONNECT, "j", "mx.example.org", "_", "client.example.org")
            mt.conninfo(c, "client.example.org", "127.0.0.2")
            mt.helo(c, "client.example.org")
            mt.mailfrom(c, "<a@example.org>")
            mt.rcptto(c, "<ann@example.org>")
            {" ".join(f"mt.header(c, [[{name}]], [[{value}]])" for name, value in headers)}
            mt.eoh(c)
            mt.bodystring(c, [[{body}]])
            mt.eom(c)
            if mt.getreply(c) == SMFIR_REPLYCODE then print("rejected")
            else print(mt.getheader(c, "X-Spam-Status", 0)) end
        """
        return subprocess.check_output([program("miltertest")], input=script, text=True).strip()

    with running([program("spamass-milter"), "-p", address, *options], home, port):
        yield scan
