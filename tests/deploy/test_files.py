"""Files that say the same thing agree."""

import json
import os
import re
import tomllib
from pathlib import Path

import pytest
import yaml

from auditor.cli import engine, proxy
from auditor.cli.parsing import parse
from auditor.model.findings import KINDS
from dashboards.boards import rendered
from tests.deploy.manifests import CHART, DEPLOY, run
from tests.support.processes import ROOT

RULES = DEPLOY / "prometheus" / "rules.yaml"
ALERTS = [r for r in yaml.safe_load(RULES.read_text())["groups"][0]["rules"] if "alert" in r]


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_committed_dashboards_are_the_generated_ones():
    committed = {path.name: path.read_text() for path in (ROOT / "dashboards").glob("*.json")}
    assert committed == rendered(), "run `make dashboards`"


@pytest.mark.parametrize("rule", ALERTS, ids=lambda rule: rule["alert"])
def test_each_alert_has_a_runbook_section_and_a_test(rule):
    name = rule["alert"]
    assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"
    assert f"\n## {name}\n" in (ROOT / "docs" / "runbook.md").read_text()
    tests = yaml.safe_load(RULES.with_suffix(".test.yaml").read_text())["tests"]
    cases = (case for test in tests for case in test.get("alert_rule_test", []))
    assert any(case["alertname"] == name and case.get("exp_alerts") for case in cases)
    assert (rule["labels"]["severity"] == "critical") == (name == "AuditorObjectiveBurning")


def test_each_kind_raises_exactly_one_alert():
    matchers = re.findall(r'kind(!~|=~)"(.*?)"', RULES.read_text())
    assert [operator for operator, _ in matchers] == ["!~", "=~"]
    assert matchers[0][1] == matchers[1][1]
    assert set(matchers[0][1].split("|")) < set(KINDS)


def test_the_manifests_name_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    texts = "".join(path.read_text() for path in DEPLOY.rglob("*.yaml"))
    assert set(re.findall(r"status-auditor:([\w.]+)", texts)) == {version}
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.deploy
def test_the_rules_pass_their_promtool_tests():
    assert "SUCCESS" in run("promtool", "test", "rules", RULES.with_suffix(".test.yaml"))


@pytest.fixture
def services():
    arguments = ["-f", DEPLOY / "compose" / "compose.yaml", "config", "--format", "json"]
    config = run("docker-compose", *arguments, env=os.environ | {"AUDITOR_READ_TOKEN": "t"})
    return json.loads(config)["services"]


@pytest.mark.deploy
def test_compose_gives_options_that_the_commands_take(services, monkeypatch):
    for name, value in services["auditor"]["environment"].items():
        assert name.removeprefix("AUDITOR_").lower() in proxy.Options.model_fields
        monkeypatch.setenv(name, value)
    sidecar = parse(proxy.Options, "proxy", services["auditor"]["command"][1:])
    upstream = parse(engine.Options, "engine", services["engine"]["command"][1:])
    assert sidecar.upstream == f"http://engine:{upstream.listen.port}"
    assert f"auditor:{sidecar.admin.port}" in (DEPLOY / "compose" / "prometheus.yaml").read_text()


@pytest.mark.deploy
def test_compose_mounts_real_files_and_publishes_only_on_loopback(services):
    assert set(services) == {"engine", "auditor", "redis", "prometheus", "alertmanager", "grafana"}
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        binds = [volume for volume in service.get("volumes", []) if volume["type"] == "bind"]
        assert all(Path(volume["source"]).exists() for volume in binds)
