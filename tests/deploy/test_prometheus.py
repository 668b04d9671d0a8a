"""The shipped Prometheus configuration, alerts and dashboard, on a real Prometheus and worker."""

import json
import math
import re
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

import httpx
import yaml

from tests.monitoring.watching import drifting, lessons
from tests.server import serving
from tests.support import ROOT, free_port, program, streamnb, wait_for

FOLDER = ROOT / "deploy/prometheus"
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())


def test_every_alert_is_tested_both_firing_and_quiet_and_says_what_to_do():
    subprocess.run([program("promtool"), "test", "rules", FOLDER / "alerts.test.yml"], check=True)
    tests = yaml.safe_load((FOLDER / "alerts.test.yml").read_text())["tests"]
    cases = {(c["alertname"], bool(c["exp_alerts"])) for t in tests for c in t["alert_rule_test"]}
    assert cases == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert all(rule["annotations"]["action"] and rule["alert"] in manual for rule in RULES)


@contextmanager
def scraping(server, token, directory):
    """Prometheus on the shipped file, with this worker as its target and a quicker clock."""
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    [job] = config["scrape_configs"]
    config["global"] = dict.fromkeys(config["global"], "500ms")
    config["rule_files"] = [str(FOLDER / name) for name in config["rule_files"]]
    job["static_configs"][0]["targets"] = [server.address]
    job["authorization"]["credentials_file"] = str(directory / "token")
    (directory / "token").write_text(token)
    (directory / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--web.listen-address={address}", f"--storage.tsdb.path={directory / 'data'}"]
    command = [program("prometheus"), f"--config.file={directory / 'prometheus.yml'}", *flags]
    api = httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False, timeout=60)

    def is_up():
        with suppress(httpx.TransportError):
            return api.get("/rules").is_success

    with subprocess.Popen(command) as process, api:
        try:
            wait_for(is_up, "Prometheus")
            yield api
        finally:
            process.kill()


def queries():
    """An alert returns data only while it fires, so its comparisons are made to return 0 or 1."""
    panels = [target["expr"] for p in DASHBOARD["panels"] for target in p.get("targets", [])]
    marks = [annotation["expr"] for annotation in DASHBOARD["annotations"]["list"]]
    variables = [
        re.sub(r"label_values\((.*), (\w+)\)", r"count by (\2) (\1)", variable["query"])
        for variable in DASHBOARD["templating"]["list"]
        if variable["type"] == "query"
    ]
    alerts = [re.sub(r" (<|>=?|==) ", r" \1 bool ", rule["expr"]) for rule in RULES]
    values = {"$job": "streamnb", "$model": ".*", "$__rate_interval": "5m"}
    for query in panels + marks + variables + alerts:
        yield re.sub(r"\$\w+", lambda name: values[name[0]], query)


def test_every_query_of_the_dashboard_and_the_alerts_returns_data(tmp_path):
    settings = {"http__token": "sesame", "worker__snapshot_seconds": 0.2}
    settings |= {"model__precision": 0.9, "model__audit": 0.5}
    with (
        serving(tmp_path / "state", **settings) as server,
        scraping(server, "sesame", tmp_path) as api,
    ):

        def values(query):
            answer = api.get("/query", params={"query": query}).json()
            assert answer["status"] == "success", (query, answer)
            found = [float(series["value"][1]) for series in answer["data"]["result"]]
            return [value for value in found if not math.isnan(value)]

        def all_answer():
            id = next(ids)
            server.post_all([{"id": id, "text": "worda"}, {"id": id, "label": "a"}])
            silent[:] = [query for query in silent if not values(query)]
            return not silent

        wait_for(lambda: values("streamnb_drifts_total"), "the first scrape")
        server.post_all([*drifting(), *lessons(600, prefix="mended")])
        streamnb("challenge", "--state", tmp_path / "state")
        on_kafka = [query for query in queries() if re.search("_checkpoint_|_skipped_", query)]
        assert [values(query) for query in on_kafka] == [[]] * 3  # they are valid, and silent here
        ids, silent = count(), [query for query in queries() if query not in on_kafka]
        with suppress(AssertionError):
            wait_for(all_answer, seconds=60)
        assert silent == []
        assert wait_for(lambda: values('ALERTS{alertname="StreamnbDrift", alertstate="firing"}'))
        [group] = api.get("/rules").json()["data"]["groups"]
        assert [rule["name"] for rule in group["rules"] if rule["health"] == "err"] == []
        ready = DASHBOARD["panels"][0]["targets"][0]["expr"].replace("$job", "streamnb")
        assert values(ready) == [1]
        assert server.stop() == 0
        wait_for(lambda: values(ready) == [0], "no worker to be ready")


def test_no_single_figure_of_the_dashboard_shows_a_value_from_earlier():
    stats = [panel for panel in DASHBOARD["panels"] if panel["type"] == "stat"]
    assert {target.get("instant") for panel in stats for target in panel["targets"]} == {True}
