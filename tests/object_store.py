"""A real S3 server on loopback: SeaweedFS, whose program is `weed`."""

import json
import signal
import subprocess
from contextlib import contextmanager, suppress

from s3fs import S3FileSystem

from tests.support import free_port, program, wait_for

BUCKET, PREFIX = "company", "teams/streamnb"
_SECRET = "made-up-secret"
_PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]
_RIGHTS = [f"{right}:{BUCKET}/{PREFIX}/*" for right in ("Read", "Write", "List")]


def _identity(name, rights):
    return {
        "name": name,
        "credentials": [{"accessKey": name, "secretKey": _SECRET}],
        "actions": rights,
    }


@contextmanager
def object_store(directory):
    """Yields the owner's client, and the environment of a user with rights for one prefix."""
    identities = [_identity("owner", ["Admin"]), _identity("worker", _RIGHTS)]
    directory.mkdir()
    (directory / "s3.json").write_text(json.dumps({"identities": identities}))
    ports = {name: free_port() for name in _PORTS}
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    flags = ports | {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": directory,
        "s3": "true",
        "s3.config": directory / "s3.json",
        "s3.port.iceberg": 0,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 100,
    }
    command = [program("weed"), "server", *(f"-{name}={value}" for name, value in flags.items())]
    owner = S3FileSystem(
        endpoint_url=endpoint, key="owner", secret=_SECRET, use_listings_cache=False
    )

    def takes_objects():
        assert server.poll() is None, (directory / "log").read_text()
        with suppress(Exception):  # each layer of the client has errors of its own
            owner.makedirs(BUCKET, exist_ok=True)
            owner.pipe(f"{BUCKET}/of-another-team", b"private")
            return True

    with (
        open(directory / "log", "w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=directory) as server,
    ):
        try:
            wait_for(takes_objects, "the S3 server")
            yield (
                owner,
                {
                    "AWS_ENDPOINT_URL": endpoint,
                    "AWS_ACCESS_KEY_ID": "worker",
                    "AWS_SECRET_ACCESS_KEY": _SECRET,
                },
            )
        finally:
            server.send_signal(signal.SIGKILL)
