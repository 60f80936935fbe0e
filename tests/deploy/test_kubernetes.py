"""The chart and the kustomize component, on a real control plane."""

import json
import shutil

import pytest
import yaml

from tests.deploy.cluster import NODE, control_plane
from tests.deploy.manifests import CHART, DEPLOY, find, helm, kustomize, pod_spec, run
from tests.support.processes import ROOT, eventually

pytestmark = pytest.mark.deploy

REDIS = {"url": "redis://redis:6379"}
ON = {"enabled": True}
EXAMPLE = DEPLOY / "kustomize" / "example"
SET_UPS = {
    "chart": helm,
    "chart with Redis": lambda: helm(replicas=3, redis=REDIS, dashboards=ON),
    "chart with own secrets": lambda: helm(
        redis={"existingSecret": "a"},
        auditor={"existingSecret": "b", "resources": {"limits": {"memory": "1Gi"}}},
        imagePullSecrets=[{"name": "c"}],
    ),
    "chart without the sidecar": lambda: helm(auditor={"enabled": False}),
    "component": kustomize,
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


def as_pod(manifests, name):
    template = find(manifests, "Deployment")["spec"]["template"]
    metadata = template["metadata"] | {"name": name}
    spec = template["spec"] | {"nodeName": NODE}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@pytest.mark.parametrize("set_up", SET_UPS)
def test_the_restricted_level_admits_everything_without_a_warning(cluster, set_up):
    manifests, namespace = SET_UPS[set_up](), cluster.restricted_namespace()
    for manifest in manifests:
        code, warnings, reply = cluster.create(namespace, manifest)
        assert (code, warnings) == (201, None), reply
    replicas = find(manifests, "Deployment")["spec"].get("replicas", 1)
    eventually(lambda: len(cluster.items(f"/api/v1/namespaces/{namespace}/pods")) == replicas)


def test_the_level_is_enforced(cluster):
    pod = as_pod(kustomize(), "lax")
    del pod["spec"]["initContainers"][0]["securityContext"]
    code, _, reply = cluster.create(cluster.restricted_namespace(), pod)
    assert code == 403
    assert "violates PodSecurity" in reply


@pytest.mark.parametrize("tool", ["helm", "kustomize"])
def test_pods_with_and_without_the_sidecar_both_serve(cluster, tool):
    if tool == "helm":
        before, after = helm(auditor={"enabled": False}), helm()
    else:
        before, after = list(yaml.safe_load_all((EXAMPLE / "engine.yaml").read_text())), kustomize()
    service, namespace = find(after, "Service"), cluster.restricted_namespace()
    assert service == find(before, "Service")
    cluster.create(namespace, service)
    for name, manifests, address in [
        ("bare", before, "192.0.2.1"),
        ("audited", after, "192.0.2.2"),
    ]:
        cluster.create(namespace, as_pod(manifests, name))
        status = {"status": {"podIP": address, "podIPs": [{"ip": address}]}}
        cluster.call(f"/api/v1/namespaces/{namespace}/pods/{name}/status", status, "PATCH")

    def ports():
        slices = cluster.items(f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices")
        return {
            endpoint["targetRef"]["name"]: [port["port"] for port in each["ports"]]
            for each in slices
            for endpoint in each["endpoints"] or []
        }

    eventually(lambda: len(ports()) == 2)
    assert ports() == {"bare": [8000], "audited": [9463]}


def test_an_upgrade_keeps_the_read_token(cluster, tmp_path):
    namespace = cluster.restricted_namespace()
    target = ["--kubeconfig", cluster.kubeconfig, "--namespace", namespace]
    tokens = []
    for enabled in ("true", "false"):
        arguments = ["--install", "shop", CHART, "--set", f"auditor.enabled={enabled}", *target]
        run("helm", "upgrade", *arguments, env={"HOME": str(tmp_path)})
        reply = cluster.call(f"/api/v1/namespaces/{namespace}/secrets/shop-auditor")[2]
        tokens.append(json.loads(reply)["data"]["AUDITOR_READ_TOKEN"])
    assert tokens[0] == tokens[1]


def test_the_chart_refuses_several_replicas_without_redis():
    with pytest.raises(AssertionError, match="several replicas need Redis"):
        helm(replicas=2)


def test_the_packaged_chart_carries_the_rules_and_dashboards(tmp_path):
    run("helm", "lint", "--strict", CHART)
    run("helm", "package", CHART, "--destination", tmp_path)
    [package] = tmp_path.iterdir()
    manifests = helm(package, podMonitor=ON, prometheusRule=ON, dashboards=ON)

    rules = yaml.safe_load((DEPLOY / "prometheus" / "rules.yaml").read_text())
    assert find(manifests, "PrometheusRule")["spec"] == rules
    assert find(manifests, "ConfigMap", "shop-auditor-boards")["data"] == {
        f"auditor-{path.name}": path.read_text() for path in (ROOT / "dashboards").glob("*.json")
    }
    monitor, pod = find(manifests, "PodMonitor")["spec"], as_pod(manifests, "any")
    assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    ports = {p["name"]: p["containerPort"] for p in pod["spec"]["initContainers"][0]["ports"]}
    assert [ports[endpoint["port"]] for endpoint in monitor["podMetricsEndpoints"]] == [9464]


def test_the_snippet_alone_gives_the_same_sidecar_as_the_component(tmp_path):
    (tmp_path / "templates").mkdir()
    shutil.copy(CHART / "templates" / "_sidecar.tpl", tmp_path / "templates")
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: own, version: 1.0.0}")
    (tmp_path / "templates" / "pod.yaml").write_text(
        'initContainers: {{- include "auditor.sidecar" .Values | nindent 2 }}\n'
        'volumes: {{- include "auditor.volumes" .Values | nindent 2 }}\n'
    )
    ledger = {"name": "auditor", "key": "AUDITOR_LEDGER"}
    rendered = helm(tmp_path, name="auditor", image="status-auditor:0.1.0", ledger=ledger)
    component = yaml.safe_load((DEPLOY / "kustomize" / "sidecar" / "sidecar.yaml").read_text())
    assert rendered == [pod_spec([component])]


def edited_example(folder, edit):
    shutil.copytree(DEPLOY / "kustomize", folder, dirs_exist_ok=True)
    path = folder / "example" / "engine.yaml"
    path.write_text(edit(path.read_text()))
    return kustomize(path.parent)


def test_the_component_keeps_what_a_deployment_has(tmp_path):
    own = "      initContainers: [{name: migrate}]\n      volumes: [{name: data}]\n"
    spec = pod_spec(
        edited_example(
            tmp_path, lambda text: text.replace("      containers:", own + "      containers:")
        )
    )
    assert {container["name"] for container in spec["initContainers"]} == {"auditor", "migrate"}
    assert "data" in {volume["name"] for volume in spec["volumes"]}


def test_the_component_leaves_other_deployments_alone(tmp_path):
    spec = pod_spec(edited_example(tmp_path, lambda text: text.replace("auditor-sidecar", "other")))
    assert "initContainers" not in spec
    assert spec["containers"][0]["ports"][0]["name"] == "http"


def test_the_component_refuses_a_port_with_another_name(tmp_path):
    with pytest.raises(AssertionError, match="ports/0/name"):
        edited_example(tmp_path, lambda text: text.replace("name: http", "name: web"))
