import doctest
import re
import signal
import subprocess

import httpx

from tests.server import serving
from tests.support import COMMAND, ROOT, environment, free_port, streamnb, wait_for


def test_the_demo_tells_a_true_story_whatever_the_settings_and_leaves_nothing(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    shown = streamnb("demo", state=tmp_path / "real", limits__classes=2).stdout
    assert list(tmp_path.iterdir()) == []
    mail, segments = map(float, re.findall(r"([\d.]+)% right", shown))
    assert mail > 85
    assert segments > 86
    verdicts = re.findall(r"(spam|inbox|receipts|news) [\d.]+%", shown)
    assert verdicts == ["spam", "receipts", "spam", "inbox", "spam"]
    assert "password" in shown
    assert int(re.search(r"(\d+)% of that came from intruder", shown)[1]) > 70
    assert "made up" in shown
    in_readme = re.search(r"(?s)\$ make demo\n(.*?)```", (ROOT / "README.md").read_text())[1]
    assert doctest.OutputChecker().check_output(in_readme, shown, doctest.ELLIPSIS), shown
    assert max(map(len, shown.splitlines())) <= 80


def test_the_served_demo_moves_and_stops_on_ctrl_c(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    settings = environment(http__token="sesame") | {"TMPDIR": str(tmp_path)}
    command = [*COMMAND, "demo", "--serve", "--http", address]
    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) as demo:

        def has_late_labels():
            headers = {"Authorization": "Bearer sesame"}
            metrics = httpx.get(f"http://{address}/metrics", headers=headers, trust_env=False)
            return re.search(r"label_delay_seconds_count [1-9]", metrics.text)

        try:
            assert f"http://{address}/" in demo.stdout.readline()
            wait_for(has_late_labels, "a late label")
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert list(tmp_path.iterdir()) == []


def test_the_served_demo_teaches_nothing_to_a_worker_that_has_its_address(tmp_path):
    with serving(tmp_path) as server:
        refused = streamnb("demo", "--serve", "--http", server.address, expect=2)
        assert "Choose another with --http" in refused.stderr
        assert server.models() == {}
