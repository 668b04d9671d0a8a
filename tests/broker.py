"""Apache Kafka for tests and benchmarks. `python -m tests.broker` fetches it with Maven.

It is kept in .tools/, or in the folder that STREAMNB_TEST_TOOLS names. Tests that need no broker of
their own use the cluster in STREAMNB_TEST_KAFKA, if that is set.
"""

import atexit
import base64
import functools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from kafka import KafkaAdminClient

from tests.support import ROOT, free_port, missing, program, wait_for

VERSION = "4.1.1"
JARS = Path(os.environ.get("STREAMNB_TEST_TOOLS", ROOT / ".tools")).resolve() / f"kafka-{VERSION}"
_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>streamnb</groupId><artifactId>test-tools</artifactId><version>0</version>
  <dependencies>{}</dependencies>
</project>"""
_DEPENDENCY = """
<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"""
_LOGGER = "org.slf4j:slf4j-simple:1.7.36"
# A broker that lives for minutes, and shares two cores with what is being tested.
_LIGHT = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
# Of Kafka's own topics. The defaults need three nodes.
REPLICATION = [
    "offsets.topic.replication.factor",
    "transaction.state.log.replication.factor",
    "transaction.state.log.min.isr",
]
_SETTINGS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "log.cleaner.dedupe.buffer.size": 2**21,
    "log.index.size.max.bytes": 2**18,
}


def fetch(artifacts, jars):
    """Maven's artifacts, each as GROUP:NAME:VERSION, with all that they need."""
    if jars.exists():
        return
    jars.parent.mkdir(parents=True, exist_ok=True)
    listed = [_DEPENDENCY.format(*artifact.split(":")) for artifact in (*artifacts, _LOGGER)]
    with tempfile.TemporaryDirectory(dir=jars.parent) as folder:
        Path(folder, "pom.xml").write_text(_POM.format("".join(listed)))
        goal = ["dependency:copy-dependencies", "-DoutputDirectory=jars"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", *goal], cwd=folder, check=True)
        Path(folder, "jars").rename(jars)  # whole, or not at all


def java(*arguments, jars=JARS):
    executable = program("java")
    if not JARS.exists():
        missing("Apache Kafka, which `python -m tests.broker` fetches with Maven,")
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return [executable, *_LIGHT, quiet, "-cp", jars / "*", *arguments]


class Cluster:
    """Tests share brokers, so each uses names of its own."""

    def __init__(self, address):
        self.address = address

    def settings(self):
        """Fresh topics and a fresh group, as keywords for `support.environment`."""
        group = f"test-{secrets.token_hex(4)}"
        topics = ("events", "predictions", "dead_letters", "lessons")
        names = {f"kafka__{topic}": f"{group}.{topic.replace('_', '-')}" for topic in topics}
        return {"kafka__brokers": self.address, "kafka__group": group} | names


class Broker(Cluster):
    """One node in a process of our own, which can be stopped, killed and paused."""

    def __init__(self, directory, listeners):
        """`listeners` are further ones, by name, each with its security protocol."""
        self.directory, self._process = directory, None
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"} | listeners
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in self._protocols}
        self._file, self._log = directory / "server.properties", directory / "server.log"
        super().__init__(self.addresses["PLAINTEXT"])

    def format(self, cluster_id, settings):
        own = {
            "log.dirs": self.directory / "data",
            "listeners": ",".join(f"{name}://{at}" for name, at in self.addresses.items()),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
        }
        self.directory.mkdir()
        self._file.write_text("".join(f"{k}={v}\n" for k, v in (own | settings).items()))
        command = java("kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", self._file)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def start(self, wait=True):
        with self._log.open("ab") as log:
            command = java("kafka.Kafka", self._file)
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self):
        wait_for(self._listens, "the broker")
        options = {"bootstrap_servers": self.address, "bootstrap_timeout_ms": 120_000}
        with closing(KafkaAdminClient(**options)) as admin:
            admin.list_topics()

    def stop(self, sent=signal.SIGTERM):
        if self._process:
            self.resume()
            self._process.send_signal(sent)
            self._process.wait()

    def pause(self):
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def _listens(self):
        assert self._process.poll() is None, self._log.read_text()
        host, port = self.address.split(":")
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0


@contextmanager
def own_brokers(count, listeners=None, settings=None):
    """The nodes of one cluster. `settings` are Kafka's."""
    cluster_id = base64.urlsafe_b64encode(b"\0" + secrets.token_bytes(15)).decode().rstrip("=")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        nodes = [Broker(Path(folder, str(n)), listeners or {}) for n in range(count)]
        voters = (f"{n}@{node.addresses['CONTROLLER']}" for n, node in enumerate(nodes))
        common = {"controller.quorum.voters": ",".join(voters)} | dict.fromkeys(REPLICATION, count)
        for n, node in enumerate(nodes):
            node.format(cluster_id, _SETTINGS | common | {"node.id": n} | (settings or {}))
            stack.callback(node.stop, signal.SIGKILL)
            node.start(wait=False)
        for node in nodes:
            node.wait_until_ready()
        yield nodes


@contextmanager
def own_broker(**options):
    """For a test that needs other settings than the shared broker has."""
    with own_brokers(1, **options) as [broker]:
        yield broker


@functools.cache
def _shared():
    atexit.register((stack := ExitStack()).close)
    return stack.enter_context(own_broker())


@contextmanager
def fragile_broker():
    """The broker of this process, for a test that stops or pauses it. It is left running."""
    broker = _shared()
    try:
        yield broker
    finally:
        broker.resume()
        if broker._process.poll() is not None:
            broker.start()


@contextmanager
def cluster():
    """For every other test."""
    address = os.environ.get("STREAMNB_TEST_KAFKA")
    yield Cluster(address) if address else _shared()


if __name__ == "__main__":
    if absent := [name for name in ("java", "mvn") if not shutil.which(name)]:
        print(f"Without {' and '.join(absent)}, the tests that need Apache Kafka are skipped.")
    else:
        fetch([f"org.apache.kafka:kafka_2.13:{VERSION}"], JARS)
