"""A real Kubernetes control plane on loopback. Its node has no kubelet, so no pod runs."""

import json
import secrets
import ssl
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager

from tests.deploy.manifests import run
from tests.support.processes import eventually, free_port, program, running

NODE = "node"


class Cluster:
    def __init__(self, url, token, certificate, kubeconfig):
        self.kubeconfig = kubeconfig
        self._url, self._token = url, token
        trusting = urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=certificate)
        )
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting)

    def call(self, path, body=None, method=None):
        """(code, warnings, reply)"""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(self._url + path, data, headers, method=method)
        try:
            response = self._opener.open(request, timeout=30)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.headers.get_all("Warning"), response.read().decode()

    def items(self, path):
        return json.loads(self.call(path)[2])["items"]

    def restricted_namespace(self):
        name = f"test-{secrets.token_hex(4)}"
        labels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        self.call("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        self.call(f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}})
        return name

    def create(self, namespace, manifest):
        version, plural = manifest["apiVersion"], manifest["kind"].lower() + "s"
        root = "apis" if "/" in version else "api"
        path = f"/{root}/{version}/namespaces/{namespace}/{plural}?fieldValidation=Strict"
        return self.call(path, manifest)


def _etcd(folder, url):
    peer = f"http://127.0.0.1:{free_port()}"
    return [
        program("etcd"),
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]


def _apiserver(folder, port, etcd):
    return [
        program("kube-apiserver"),
        f"--etcd-servers={etcd}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--tls-cert-file={folder}/cert.pem",
        f"--tls-private-key-file={folder}/key.pem",
        f"--token-auth-file={folder}/tokens.csv",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--service-account-issuer=https://127.0.0.1",
        f"--service-account-key-file={folder}/key.pem",
        f"--service-account-signing-key-file={folder}/key.pem",
    ]


def _controllers(kubeconfig):
    return [
        program("kube-controller-manager"),
        f"--kubeconfig={kubeconfig}",
        "--controllers=deployment,replicaset,endpointslice",
        "--secure-port=0",
        "--leader-elect=false",
    ]


@contextmanager
def control_plane(folder):
    port, token = free_port(), secrets.token_hex(16)
    url, etcd = f"https://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    run("openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1", cwd=folder)
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    server = {"server": url, "certificate-authority": f"{folder}/cert.pem"}
    config = {
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    cluster = Cluster(url, token, folder / "cert.pem", folder / "kubeconfig")
    cluster.kubeconfig.write_text(json.dumps(config))
    with ExitStack() as stack:
        stack.enter_context(running(_etcd(folder, etcd), folder / "etcd.log"))
        stack.enter_context(running(_apiserver(folder, port, etcd), folder / "apiserver.log"))
        eventually(lambda: cluster.call("/readyz")[0] == 200, 120, "kube-apiserver")
        cluster.call("/api/v1/nodes", {"metadata": {"name": NODE}})
        stack.enter_context(running(_controllers(cluster.kubeconfig), folder / "controllers.log"))
        yield cluster
