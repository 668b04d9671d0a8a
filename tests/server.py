"""A real `streamnb serve` on free ports."""

import os
import signal
import tempfile
from contextlib import contextmanager

import httpx

from tests.support import environment, free_port, launch, lines, parsed, wait_for

_PATIENT = {"http__answer_seconds": 100, "spamd__answer_seconds": 100}  # for a loaded machine


class Server:
    """`settings` are as for `environment`: `http__token="secret"`. Prefer `serving`, below."""

    def __init__(self, state, *arguments, spamd=False, command=None, verb="serve", **settings):
        self.state = state
        self.port, self.spamd_port = free_port(), free_port() if spamd else None
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"
        token = settings.get("http__token")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(
            base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False
        )
        arguments = [verb, "--state", state, *arguments, "--http", self.address]
        arguments += ["--spamd", f"127.0.0.1:{self.spamd_port}"] if spamd else []
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115 (closed by `close`)
        with open(os.devnull) as nothing:
            files = (nothing, self._output, self._output)
            self.process = launch(command, arguments, environment(**_PATIENT | settings), files)

    @property
    def log(self):
        with open(self._output.name, errors="replace") as output:
            return output.read()

    def status(self, path):
        """The status of a GET, or None if nothing listens."""
        try:
            return self.http.get(path).status_code
        except httpx.TransportError:
            return None

    def wait_until_ready(self):
        def ready():
            assert self.process.poll() is None, self.log
            return self.status("/readyz") == 200

        wait_for(ready, "the worker to be ready")

    def post(self, event):
        response = self.http.post("/v1/events", json=event)
        assert response.status_code == 200, response.text
        return response.json()

    def post_all(self, events):
        headers = {"Content-Type": "application/x-ndjson"}
        response = self.http.post("/v1/events", content=lines(events), headers=headers)
        assert response.status_code == 200, response.text
        return parsed(response.text)

    def models(self):
        return self.http.get("/v1/models").raise_for_status().json()["models"]

    def stop(self, how=signal.SIGTERM):
        """Send a signal, and return the exit status."""
        self.process.send_signal(how)
        return self.process.wait(120)

    def close(self):
        self.stop(signal.SIGKILL)
        self.http.close()
        self._output.close()


@contextmanager
def serving(state, *arguments, ready=True, **settings):
    """A worker that is ready. Unless the test ended it, it must exit cleanly afterwards."""
    server = Server(state, *arguments, **settings)
    try:
        if ready:
            server.wait_until_ready()
        yield server
        assert server.process.returncode is not None or server.stop() == 0, server.log
        assert "Traceback" not in server.log, server.log
    finally:
        server.close()
