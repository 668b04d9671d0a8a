"""Each deployment file passes its validator, and its command and settings start a worker.

Only what belongs to the other machine is replaced: paths, ports and the brokers' address.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager, suppress

import httpx
import kubernetes_validate
import pytest
import yaml

from tests.broker import REPLICATION, VERSION, cluster
from tests.monitoring.watching import Scrape
from tests.support import COMMAND, ROOT, environment, free_port, program, wait_for

DEPLOY = ROOT / "deploy"
TOKEN = "sesame"
LESSON = {"text": "hello", "label": "ham"}


def instructions(name):
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    return re.findall(rf"^{name} (.*)", text, re.M)


IMAGE = dict(line.split("=") for line in instructions("ENV"))
PORT = int(IMAGE["STREAMNB_HTTP__ADDRESS"].rpartition(":")[2])


@pytest.fixture
def kafka():
    with cluster() as brokers:
        yield environment(**brokers.settings())


@contextmanager
def running(arguments, variables, root):
    """The worker of a machine whose file system lies under `root`. Yields a client when ready."""
    address = f"127.0.0.1:{free_port()}"
    ours = {k: v for k, v in variables.items() if k not in ("NUMBA_CACHE_DIR", "NUMBA_CPU_NAME")}
    if "STREAMNB_STATE" in ours:
        ours["STREAMNB_STATE"] = f"{root}{ours['STREAMNB_STATE']}"
    if "STREAMNB_KAFKA__CHECKPOINTS" in ours:  # a volume that the workers share
        ours["STREAMNB_KAFKA__CHECKPOINTS"] = f"{root.parent}{ours['STREAMNB_KAFKA__CHECKPOINTS']}"
    command = [*COMMAND, *(f"{root}{a}" if a.startswith("/") else a for a in arguments)]
    headers = {"Authorization": f"Bearer {TOKEN}"}
    http = httpx.Client(base_url=f"http://{address}", headers=headers, trust_env=False, timeout=60)

    def is_ready():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return http.get("/readyz").is_success

    with subprocess.Popen(command, env=ours | {"STREAMNB_HTTP__ADDRESS": address}) as process, http:
        try:
            wait_for(is_ready, "the worker")
            yield http
        finally:
            process.terminate()
    assert process.returncode == 0


def teach(http):
    http.post("/v1/events", json=LESSON).raise_for_status()


def has_learned(http):
    return http.get("/v1/models").json()["models"].get("default", {}).get("classes") == {"ham": 1}


def test_the_image_runs_a_worker_without_root_and_its_health_check_passes(tmp_path):
    assert re.fullmatch(r"[1-9]\d*:[1-9]\d*", instructions("USER")[-1])
    assert instructions("ENTRYPOINT") == ['["streamnb"]']
    assert instructions("EXPOSE") == [str(PORT)]
    [[command], [health], [volume]] = map(instructions, ("CMD", "HEALTHCHECK", "VOLUME"))
    with running(json.loads(command), environment(http__token=TOKEN) | IMAGE, tmp_path) as http:
        teach(http)
        assert has_learned(http)
        _, *check = json.loads(
            health.partition("CMD ")[2].replace(str(PORT), str(http.base_url.port))
        )
        subprocess.run([sys.executable, *check], check=True)
    assert subprocess.run([sys.executable, *check], capture_output=True).returncode == 1
    assert list(tmp_path.glob(f"{volume[1:]}/*/*.db"))


def test_the_image_is_built_from_all_that_the_package_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    kept = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    assert {"pyproject.toml", project["project"]["readme"], *packages} <= set(kept)


def compose(variables):
    docker = shutil.which("docker")
    plugin = docker and not subprocess.run([docker, "compose"], capture_output=True).returncode
    tool = [docker, "compose"] if plugin else [program("docker-compose")]
    command = [*tool, "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def test_the_two_workers_of_the_compose_file_hold_one_model(tmp_path, kafka):
    assert "STREAMNB_HTTP__TOKEN" in compose(environment()).stderr
    done = compose(environment(http__token=TOKEN))
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    for service in services.values():
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
        binds = [volume["source"] for volume in service["volumes"] if volume["type"] == "bind"]
        assert all((DEPLOY / source).is_file() for source in binds)
    [job] = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"][0]["targets"] == [f"worker-1:{PORT}", f"worker-2:{PORT}"]

    def worker(name):
        own, listeners = services[name], services["kafka"]["environment"]
        brokers = own["environment"]["STREAMNB_KAFKA__BROKERS"]
        assert f"://{brokers}" in listeners["KAFKA_ADVERTISED_LISTENERS"]
        volumes = {volume["source"]: volume["target"] for volume in own["volumes"]}
        assert volumes["checkpoints"] == own["environment"]["STREAMNB_KAFKA__CHECKPOINTS"]
        assert volumes["checkpoints"] in instructions("RUN")[0]  # or root would own it
        return running(own["command"], IMAGE | own["environment"] | kafka, tmp_path / name)

    with worker("worker-1") as first, worker("worker-2") as second:
        subprocess.run([*COMMAND, "send"], input=json.dumps(LESSON).encode(), env=kafka, check=True)
        wait_for(lambda: has_learned(first) and has_learned(second), "both to learn")

        def total(name, **labels):
            return sum(Scrape(w.get("/metrics").text)(name, **labels) for w in (first, second))

        wait_for(lambda: total("latency_seconds_count", door="kafka"), "the latency")
        assert total("lessons_total", outcome="learned") == 1


def test_the_broker_of_the_compose_file_needs_no_second_one_for_its_own_topics():
    kafka = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["kafka"]
    assert kafka["image"] == f"apache/kafka:{VERSION}"
    ours = {f"KAFKA_{key.upper().replace('.', '_')}": "1" for key in REPLICATION}
    assert ours.items() <= kafka["environment"].items()


def test_a_pod_of_the_manifests_starts_and_passes_its_probes(tmp_path, kafka):
    documents = list(yaml.safe_load_all((DEPLOY / "kubernetes/streamnb.yaml").read_text()))
    for document in documents:
        kubernetes_validate.validate(document, "1.30", strict=True)
    kinds = {document["kind"]: document for document in documents}
    pod = kinds["StatefulSet"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert instructions("USER") == ["{runAsUser}:{runAsGroup}".format(**pod["securityContext"])]
    assert container["ports"] == [{"name": "http", "containerPort": PORT}]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert [mounts["state"]] == instructions("VOLUME")
    assert mounts["kernels"] == IMAGE["NUMBA_CACHE_DIR"]

    sources = {"secretKeyRef": TOKEN, "fieldRef": "streamnb-0"}
    own = {entry["name"]: sources[next(iter(entry["valueFrom"]))] for entry in container["env"]}
    maps = {d["metadata"]["name"]: d["data"] for d in documents if d["kind"] == "ConfigMap"}
    [settings] = [volume for volume in pod["volumes"] if "configMap" in volume]
    (folder := tmp_path / mounts[settings["name"]][1:]).mkdir(parents=True)
    for name, text in maps[settings["configMap"]["name"]].items():
        (folder / name).write_text(f"{text}\n[model]\nkind = 'classic'\n")
    variables = IMAGE | maps[container["envFrom"][0]["configMapRef"]["name"]] | own | kafka
    assert variables.pop("STREAMNB_KAFKA__REPLICATION_FACTOR") == "3"  # we have one broker
    with running(container["args"], variables, tmp_path) as http:
        teach(http)
        assert has_learned(http)
        assert http.get("/v1/models").json()["models"]["default"]["settings"]["kind"] == "classic"
        http.headers = {"Host": f"pod.example:{PORT}"}  # a probe has no token
        for probe in "startupProbe", "readinessProbe", "livenessProbe":
            assert http.get(container[probe]["httpGet"]["path"]).status_code == 200


def test_the_systemd_unit_is_valid_and_starts_a_worker_on_the_example_settings(tmp_path):
    unit = (DEPLOY / "systemd/streamnb.service").read_text()
    [start], [state] = (
        re.findall(f"^{key}=(.*)", unit, re.M) for key in ("ExecStart", "StateDirectory")
    )
    executable, *arguments = shlex.split(start)
    (tmp_path / "streamnb.service").write_text(unit.replace(executable, sys.executable))
    command = [program("systemd-analyze"), "verify", tmp_path / "streamnb.service"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")

    shutil.copytree(ROOT / "config", tmp_path / "etc/streamnb")
    with running(arguments, environment(), tmp_path) as http:
        teach(http)
        assert has_learned(http)
    assert list(tmp_path.glob(f"var/lib/{state}/*.db"))
