"""The examples in the guides that need a running worker."""

import doctest
import mailbox
import re
import subprocess

from tests.serve.mail import message
from tests.serve.mail_servers import installed
from tests.server import serving
from tests.support import ROOT, environment, program, streamnb
from tests.test_docs import EXAMPLE, blocks


def check(page, old, new, directory):
    examples = EXAMPLE.findall("".join(blocks(ROOT / "docs" / page, "shell-session")))
    assert examples
    for command, shown in examples:
        script = command.replace("\n> ", "\n").replace(old, new)
        env = environment() | {"no_proxy": "*"}
        printed = subprocess.check_output(script, shell=True, cwd=directory, env=env, text=True)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(shown, printed, flags), printed


def test_the_http_examples_print_what_is_shown(tmp_path):
    program("curl")
    with serving(tmp_path) as server:
        check("http.md", "127.0.0.1:8480", server.address, tmp_path)


def test_training_on_a_maildir_and_trying_it_go_as_the_guide_says(tmp_path):
    (tmp_path / "ann").mkdir()
    inbox = mailbox.Maildir(tmp_path / "ann/Maildir")
    for folder, kind in [(inbox, "ham"), (inbox.add_folder("Junk"), "spam")]:
        for number in range(30):
            folder.add(message(kind, number).replace(b"10:00", b"10:%02d" % number))
    (tmp_path / "message.eml").write_bytes(message("spam", 100))
    flags = re.search(r"\\\n +(--per-user) /home", (ROOT / "docs/mail.md").read_text())[1]
    config, state = ("--config", ROOT / "deploy/mail/streamnb.toml"), tmp_path / "state"
    streamnb("run", *config, "--state", state, *flags.split(), tmp_path / "ann/Maildir")
    with serving(state, *config, spamd=True) as server, installed(server.spamd_port) as home:
        check("mail.md", "/etc/streamnb", str(home), tmp_path)
