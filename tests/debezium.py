"""PostgreSQL, and Kafka Connect with Debezium. `python -m tests.debezium` fetches the last two."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests import broker
from tests.support import free_port, missing, program, wait_for

VERSION = "3.2.0.Final"
JARS = broker.JARS.with_name(f"debezium-{VERSION}")
_ARTIFACTS = [
    f"org.apache.kafka:connect-runtime:{broker.VERSION}",
    f"io.debezium:debezium-connector-postgres:{VERSION}",
]


def _postgres_program(name):
    """Debian keeps the server's programs off the path."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return found[-1] if found else program(name)


class Database:
    def __init__(self):
        self.port = free_port()

    def __call__(self, statement):
        where = ["--host=127.0.0.1", f"--port={self.port}", "--username=postgres"]
        command = [_postgres_program("psql"), *where, "--no-psqlrc", "--tuples-only", "--no-align"]
        done = subprocess.run([*command, "-c", statement], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def is_ready(self):
        command = [_postgres_program("pg_isready"), "-q", "--host=127.0.0.1", f"--port={self.port}"]
        return subprocess.run(command).returncode == 0


@contextmanager
def _running(command, stopped_by, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stopped_by)


@contextmanager
def postgres():
    """Yields a function that runs a statement."""
    database = Database()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # as which it refuses to run
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        create = [_postgres_program("initdb"), "-D", folder, "-U", "postgres", "--no-sync"]
        subprocess.run([*create, "--auth=trust"], check=True, **options)
        settings = ["--wal_level=logical", "--listen_addresses=127.0.0.1", "-k", folder]
        serve = [_postgres_program("postgres"), "-D", folder, "-p", str(database.port), *settings]
        with _running(serve, signal.SIGQUIT, **options):
            wait_for(database.is_ready, "PostgreSQL")
            yield database


@contextmanager
def debezium(database, brokers, prefix, directory):
    """With its default settings, and so with the envelope of `schema` and `payload`."""
    if not JARS.exists():
        missing("Debezium, which `python -m tests.debezium` fetches with Maven,")
    converter = "org.apache.kafka.connect.json.JsonConverter"
    files = {
        directory / "connect.properties": {
            "bootstrap.servers": brokers,
            "listeners": f"http://127.0.0.1:{free_port()}",
            "key.converter": converter,
            "value.converter": converter,
            "offset.storage.file.filename": directory / "connect.offsets",
            "plugin.discovery": "service_load",
        },
        directory / "debezium.properties": {
            "name": "desk",
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": database.port,
            "database.user": "postgres",
            "database.dbname": "postgres",
            "topic.prefix": prefix,
        },
    }
    for file, settings in files.items():
        file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    command = broker.java("org.apache.kafka.connect.cli.ConnectStandalone", *files, jars=JARS)
    with _running(command, signal.SIGKILL) as connect:

        def streams():
            assert connect.poll() is None
            return (
                database("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'")
                == "1"
            )

        wait_for(streams, "Debezium", 300)
        yield


if __name__ == "__main__":
    broker.fetch(_ARTIFACTS, JARS)
