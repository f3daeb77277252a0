"""A real Kubernetes API server on loopback. It has no controllers and no nodes, so no pod ever runs."""

import json
import secrets
from contextlib import contextmanager

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.deployment import tools
from tests.support.servers import Process, accepts, free_port, wait_for

_OPERATORS_KINDS = {
    "ScaledObject": "keda.sh/v1alpha1",
    "TriggerAuthentication": "keda.sh/v1alpha1",
    "ServiceMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
}


class Cluster:
    def __init__(self, folder, port, token):
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "apiserver.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        file = folder / "kubeconfig"
        file.touch(mode=0o600)
        file.write_text(json.dumps(config))
        self.env = {"KUBECONFIG": str(file), "HOME": str(folder)}

    def helm(self, *arguments):
        return tools.run("helm", *arguments, env=self.env)

    def kubectl(self, *arguments, **options):
        return tools.run("kubectl", *arguments, env=self.env, **options)

    def try_kubectl(self, *arguments, **options):
        return tools.attempt("kubectl", *arguments, env=self.env, **options)

    def create(self, *objects):
        self.kubectl("create", "--filename=-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def get(self, namespace, kinds):
        found = json.loads(self.kubectl("get", kinds, "--namespace", namespace, "--output=json"))["items"]
        return {(each["kind"], each["metadata"]["name"]): each for each in found}

    def add_restricted_namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        accounts = [_object("v1", "ServiceAccount", account, namespace=name) for account in ("default", "codalta")]
        self.create(_object("v1", "Namespace", name, labels=labels), *accounts)


@contextmanager
def start(folder):
    etcd_port, peer_port, port, token = free_port(), free_port(), free_port(), secrets.token_hex()
    etcd_url, peer_url = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    (folder / "accounts.key").write_bytes(key)
    etcd = [
        tools.program("etcd"),
        f"--listen-client-urls={etcd_url}",
        f"--advertise-client-urls={etcd_url}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
        "--unsafe-no-fsync",
    ]
    api_server = [
        tools.program("kube-apiserver"),
        f"--etcd-servers={etcd_url}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        "--cert-dir=.",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=codalta-tests",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]
    cluster = Cluster(folder, port, token)
    with Process(etcd, folder / "etcd.log", cwd=folder):
        wait_for(lambda: accepts(etcd_port), "etcd")
        server = Process(api_server, folder / "kube-apiserver.log", cwd=folder)
        server.ready = lambda: accepts(port) and cluster.try_kubectl("get", "--raw=/readyz").returncode == 0
        with server:
            _furnish(cluster)
            yield cluster


def _furnish(cluster):
    """What the chart's sample values refer to."""
    cluster.create(
        _object("node.k8s.io/v1", "RuntimeClass", "nvidia") | {"handler": "nvidia"},
        _object("scheduling.k8s.io/v1", "PriorityClass", "clinical") | {"value": 1000},
        *(_definition(kind, *version.split("/")) for kind, version in _OPERATORS_KINDS.items()),
    )
    kinds = ",".join(f"{kind.lower()}s" for kind in _OPERATORS_KINDS)
    wait_for(lambda: cluster.try_kubectl("get", kinds).returncode == 0, "the operators' kinds")


def _definition(kind, group, version):
    """Stands in for an operator's own definition, and accepts any fields."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    return _object("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}") | {"spec": spec}


def _object(version, kind, name, **metadata):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}}
