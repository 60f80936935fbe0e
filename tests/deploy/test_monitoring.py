"""Engines, auditors, Prometheus and Alertmanager, with the configuration that ships."""

import json
import re
from contextlib import ExitStack
from dataclasses import dataclass
from urllib.parse import urlencode

import pytest
import yaml

from tests.deploy.manifests import DEPLOY, run
from tests.signals.receiver import Receiver, receiving
from tests.signals.samples import SECRET, SPAN, TRACE
from tests.support.processes import (
    ROOT,
    Auditor,
    auditor,
    engine,
    eventually,
    fetch,
    free_port,
    program,
    running,
)

pytestmark = pytest.mark.deploy

BOARDS = [json.loads(path.read_text()) for path in sorted((ROOT / "dashboards").glob("*.json"))]
PANELS = {panel["title"]: panel for board in BOARDS for panel in board["panels"]}
VARIABLES = {"$namespace": ".*", "$job": "faulty", "$__rate_interval": "5m", "$__range": "1h"}


@dataclass
class Stack:
    faulty: Auditor
    honest: Auditor
    first_lie: str
    prometheus: str
    alertmanager: str
    receiver: Receiver

    def ask(self, expression, api="query"):
        for name, value in VARIABLES.items():
            expression = expression.replace(name, value)
        code, reply = fetch(f"{self.prometheus}/api/v1/{api}?{urlencode({'query': expression})}")
        assert code == 200, reply
        return reply["data"]

    def values(self, expression):
        return [r["value"][1] for r in self.ask(expression)["result"] if r["value"][1] != "NaN"]

    def notified(self, **labels):
        """Each alert with these labels that was sent, with the name of its receiver."""
        return [
            (message["receiver"], alert)
            for message in (json.loads(post.body) for post in self.receiver.accepted)
            for alert in message["alerts"]
            if labels.items() <= alert["labels"].items()
        ]


def alertmanager(folder, address, receiver):
    config = yaml.safe_load((DEPLOY / "alertmanager" / "alertmanager.yaml").read_text())
    for each in config["receivers"]:
        each["webhook_configs"] = [{"url": receiver.url}]
    (folder / "alertmanager.yaml").write_text(json.dumps(config))
    command = [
        program("prometheus-alertmanager"),
        f"--config.file={folder}/alertmanager.yaml",
        f"--storage.path={folder}/alertmanager",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    ]
    return running(command, folder / "alertmanager.log")


def prometheus(folder, address, alertmanager, jobs):
    config = yaml.safe_load((DEPLOY / "compose" / "prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [alertmanager]
    config["scrape_configs"] = [
        {"job_name": job, "static_configs": [{"targets": [proxy.admin.removeprefix("http://")]}]}
        for job, proxy in jobs.items()
    ]
    (folder / "prometheus.yaml").write_text(json.dumps(config))
    command = [
        program("prometheus"),
        f"--config.file={folder}/prometheus.yaml",
        f"--storage.tsdb.path={folder}/prometheus",
        f"--web.listen-address={address}",
        "--enable-feature=exemplar-storage",
    ]
    return running(command, folder / "prometheus.log")


def start(proxy, route="/runs/execute", **body):
    headers = {"traceparent": f"00-{TRACE}-{SPAN}-01"}
    return fetch(proxy.url + route, body, headers=headers)[1]["run_id"]


def honest_traffic(proxy):
    start(proxy, workflow="failing")
    fetch(f"{proxy.url}/runs/{start(proxy, '/runs', delay=0.05)}/events")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with ExitStack() as stack:
        events, proxies = stack.enter_context(receiving()), {}
        for job, faults in {"faulty": ["wrong_outcome=0", "stale_final=0"], "honest": []}.items():
            folder, admin = tmp_path_factory.mktemp(job), f"127.0.0.1:{free_port()}"
            upstream = stack.enter_context(engine(folder, fault=faults))
            options = {"public_url": f"http://{admin}/", "webhook": events.url}
            proxies[job] = stack.enter_context(
                auditor(folder, upstream, admin=admin, webhook_secret=SECRET, **options)
            )
        # The hardest case: the one lie is counted before Prometheus first looks.
        first_lie = start(proxies["faulty"], faults=["wrong_outcome"])
        eventually(lambda: proxies["faulty"].metric("auditor_anomalies_total"))

        folder, receiver = tmp_path_factory.mktemp("monitoring"), stack.enter_context(receiving())
        addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]
        stack.enter_context(alertmanager(folder, addresses[1], receiver))
        stack.enter_context(prometheus(folder, *addresses, proxies))
        urls = [f"http://{address}" for address in addresses]
        eventually(lambda: all(fetch(f"{url}/-/ready")[0] == 200 for url in urls))
        made = Stack(*proxies.values(), first_lie, *urls, receiver)
        eventually(lambda: made.values("up") == ["1", "1"], 60)
        for proxy in proxies.values():
            honest_traffic(proxy)
        yield made


def test_the_first_lie_alerts_and_its_evidence_is_two_clicks_away(stack):
    receiver, alert = eventually(lambda: stack.notified(alertname="AuditorWrongOutcome"), 90)[0]
    assert receiver == "engine-owners"
    assert (alert["labels"]["job"], alert["labels"]["severity"]) == ("faulty", "warning")
    link = alert["annotations"]["anomalies_url"]
    assert link == f"{stack.faulty.admin}/?kind=wrong_outcome&known=false"
    path = re.search(rf'href="[^"]*(runs/{stack.first_lie}[^"]*)"', fetch(link)[1])[1]
    code, page = fetch(f"{stack.faulty.admin}/{path}")
    assert code == 200
    assert "completed" in page and "failed" in page


def test_a_later_lie_alerts_with_its_trace_as_exemplar(stack):
    start(stack.faulty, faults=["stale_final"])
    eventually(lambda: stack.values('ALERTS{alertname="AuditorClientsLeftHanging"}'))
    [target] = PANELS["Anomalies by kind"]["targets"]
    found = {s["seriesLabels"]["kind"]: s for s in stack.ask(target["expr"], "query_exemplars")}
    assert found["stale_final"]["exemplars"][0]["labels"] == {"trace_id": TRACE}


def test_the_honest_engine_raises_no_alert(stack):
    eventually(lambda: stack.values('auditor_checks_total{job="honest",verdict="consistent"} > 1'))
    eventually(lambda: stack.notified(job="faulty"), 90)
    assert stack.values('count_over_time(ALERTS{job="honest"}[1h])') == []
    assert stack.notified(job="honest") == []


def test_every_dashboard_query_returns_data(stack):
    for title, panel in PANELS.items():
        for target in panel["targets"]:
            eventually(lambda target=target: stack.values(target["expr"]), what=title)
    assert stack.values(PANELS["Told against stored"]["targets"][0]["expr"])[0] == "1"


def test_every_metric_in_the_rules_exists(stack):
    rules = (DEPLOY / "prometheus" / "rules.yaml").read_text()
    for name in set(re.findall(r"(?<![:\w])(?:auditor|process)_\w+", rules)):
        eventually(lambda name=name: stack.values(name), what=name)


def test_promtool_finds_the_metrics_clean(stack):
    metrics = fetch(f"{stack.faulty.admin}/metrics")[1]
    assert "auditor_mismatches_total{" in metrics
    assert run("promtool", "check", "metrics", input=metrics) == ""


def test_being_blind_mutes_only_its_own_symptoms(stack):
    rules = yaml.safe_load((DEPLOY / "prometheus" / "rules.yaml").read_text())["groups"][0]["rules"]
    alerts = [
        {"labels": rule["labels"] | {"alertname": rule["alert"], "job": "all at once"}}
        for rule in rules
        if "alert" in rule
    ]
    assert fetch(f"{stack.alertmanager}/api/v2/alerts", alerts)[0] == 200

    def muted():
        shown = fetch(f"{stack.alertmanager}/api/v2/alerts")[1]
        return {a["labels"]["alertname"] for a in shown if a["status"]["inhibitedBy"]}

    eventually(lambda: muted() == {"AuditorDropping", "AuditorBacklog", "AuditorNoClaims"})
    eventually(lambda: len(stack.notified(job="all at once", category="lie")) == 3, 60)
    routed = {a["labels"]["alertname"]: to for to, a in stack.notified(job="all at once")}
    assert routed["AuditorObjectiveBurning"] == "pager"
    assert routed["AuditorWrongOutcome"] == routed["AuditorClientsLeftHanging"] == "engine-owners"
