"""Rendering the manifests, and running their containers as processes, as a kubelet would."""

import base64
import json
import os
import re
import subprocess
from contextlib import contextmanager

import yaml

from tests.support.processes import AUDITOR, ROOT, eventually, fetch, program, running

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm" / "auditor"


def run(name, *arguments, **options):
    """What a program prints. It must succeed."""
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def helm(chart=CHART, **values):
    arguments = ["template", "shop", chart, "--kube-version", "1.33.0", "--values", "-"]
    return [d for d in yaml.safe_load_all(run("helm", *arguments, input=json.dumps(values))) if d]


def kustomize(folder=DEPLOY / "kustomize" / "example"):
    return list(yaml.safe_load_all(run("kustomize", "build", folder)))


def find(manifests, kind, name=None):
    found = (m for m in manifests if m["kind"] == kind and name in (None, m["metadata"]["name"]))
    return next(found, None)


def pod_spec(manifests):
    return find(manifests, "Deployment")["spec"]["template"]["spec"]


class Pod:
    """A loopback address stands for the pod's, and a folder for its file system."""

    def __init__(self, manifests, address, folder):
        self._manifests, self._address = manifests, address
        self._folder = folder / address
        self._spec = pod_spec(manifests)
        [self.sidecar], [self.engine] = self._spec["initContainers"], self._spec["containers"]
        self.url = self._url(self.sidecar, "http")
        self.admin = self._url(self.sidecar, "auditor-admin")

    @contextmanager
    def running(self, container):
        """The container's process, once its first probe passes."""
        self._mount(container)
        variables = self.variables(container)
        # The image sets this one.
        variables["XDG_STATE_HOME"] = f"{self._folder}/var/lib"
        command = AUDITOR + [self._local(argument) for argument in container["args"]]
        log = self._folder / f"{container['name']}.log"
        with running(command, log, env=os.environ | variables) as process:

            def started():
                assert process.poll() is None, log.read_text()
                first = "startupProbe" if "startupProbe" in container else "readinessProbe"
                return self.passes(container, first)

            eventually(started, what=f"{container['name']} to start")
            yield process

    def passes(self, container, probe):
        get = container[probe]["httpGet"]
        return fetch(self._url(container, get["port"]) + get["path"])[0] == 200

    def variables(self, container):
        values = {}
        for source in container.get("envFrom", []):
            [(key, reference)] = source.items()
            values |= self._data("Secret" if key == "secretRef" else "ConfigMap", reference["name"])
        for entry in container.get("env", []):
            match entry:
                case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                    value = self._address
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                    value = self._data("Secret", name)[key]
                case _:
                    value = re.sub(r"\$\((\w+)\)", lambda m: values[m[1]], entry["value"])
            values[entry["name"]] = value
        return {name: self._local(value) for name, value in values.items()}

    def _local(self, text):
        text = re.sub(r"/(etc|var/lib)/auditor", lambda m: f"{self._folder}{m[0]}", text)
        return text.replace("0.0.0.0", self._address)

    def _url(self, container, port):
        names = {port["name"]: port["containerPort"] for port in container["ports"]}
        return f"http://{self._address}:{names[port] if isinstance(port, str) else port}"

    def _data(self, kind, name):
        data = find(self._manifests, kind, name)["data"]
        if kind == "Secret":
            return {key: base64.b64decode(value).decode() for key, value in data.items()}
        return data

    def _mount(self, container):
        self._folder.mkdir(exist_ok=True)
        volumes = {volume["name"]: volume for volume in self._spec["volumes"]}
        for mount in container.get("volumeMounts", []):
            path = self._folder / mount["mountPath"].lstrip("/")
            path.mkdir(parents=True, exist_ok=True)
            source = volumes[mount["name"]].get("configMap")
            if source and find(self._manifests, "ConfigMap", source["name"]):
                for name, text in self._data("ConfigMap", source["name"]).items():
                    (path / name).write_text(text)
