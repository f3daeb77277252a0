"""Runs a rendered pod as a local process, as a kubelet would but for three changes.

Mounts move into a folder, ports become free ones, and 0.0.0.0 becomes loopback.
"""

import os
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import trustme

from codalta.pack import SHIPPED
from codalta_integrations.hl7v2.mllp import frame
from tests.deployment.tools import pod_specs, render
from tests.support.fake_fhir import FakeFhirServer
from tests.support.fhir_server import add_patient
from tests.support.messages import PATIENT_SYSTEM
from tests.support.servers import PATIENCE, Process, Redis, free_port, wait_for
from tests.support.service import TOKEN

HOST_NAME = "codalta.example.org"
SITE_TERM = "dolencia de la prueba"


class Pod(Process):
    def __init__(self, spec, site):
        (self.container,) = spec["containers"]
        self._site = site
        self._root = site.folder / f"{self.container['name']}-{free_port()}"
        self.ports = {port["name"]: free_port() for port in self.container.get("ports", [])}
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            self._mount(volumes[mount["name"]], mount)
        # The image's variables. Its root is read-only, so there is no data folder to write to.
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "CODALTA_DATA_DIR": f"{os.devnull}/data",
            "HOME": self._moved("/tmp"),
            "TMPDIR": self._moved("/tmp"),
        }
        self.env |= {variable["name"]: self._value(variable) for variable in self.container["env"]}
        command = self.container["command"] + self.container["args"]
        super().__init__(command, self._root / "log", env=self.env, cwd=self._root)

    def ready(self):
        return self.probe("startupProbe")

    def probe(self, name):
        probe = self.container[name]
        if "exec" in probe:
            command = map(self._moved, probe["exec"]["command"])
            return subprocess.run(list(command), env=self.env, capture_output=True).returncode == 0
        get = probe["httpGet"]
        url = f"{get['scheme'].lower()}://127.0.0.1:{self.ports[get['port']]}{get['path']}"
        try:
            return httpx2.get(url, verify=False, trust_env=False, timeout=PATIENCE).is_success
        except httpx2.TransportError:
            return False

    def complete(self):
        """Run to the end, and return the exit status."""
        self.spawn()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.kill()

    def _moved(self, text):
        for mount in self.container["volumeMounts"]:
            path = mount["mountPath"]
            if text.startswith(path):
                return f"{self._root}{text}"
            if f" {path}" in text:
                return text.replace(f" {path}", f" {self._root}{path}")
        return text

    def _value(self, variable):
        source = variable.get("valueFrom", {})
        if "resourceFieldRef" in source:
            return "1"
        if "secretKeyRef" in source:
            return self._site.secrets[source["secretKeyRef"]["name"]][source["secretKeyRef"]["key"]]
        local = {str(port["containerPort"]): str(self.ports[port["name"]]) for port in self.container.get("ports", [])}
        local["0.0.0.0"] = "127.0.0.1"
        return local.get(variable["value"]) or self._moved(variable["value"].replace("$$", "$"))

    def _mount(self, volume, mount):
        folder = Path(self._moved(mount["mountPath"]))
        folder.mkdir(parents=True)
        for source in volume.get("projected", {}).get("sources", []):
            for item in source["secret"]["items"]:
                (folder / item["path"]).write_text(self._site.secrets[source["secret"]["name"]][item["key"]])
        if name := volume.get("configMap", {}).get("name") or volume.get("persistentVolumeClaim", {}).get("claimName"):
            shutil.copytree(self._site.folder / name / mount.get("subPath", ""), folder, dirs_exist_ok=True)


class Site:
    """What a hospital provides: the servers, Secrets and volumes that the chart's sample values name."""

    def __init__(self, folder, database_url, redis, fhir):
        self.folder, self.database_url, self.redis, self.fhir = folder, database_url, redis, fhir
        authority = trustme.CA()
        server = authority.issue_cert(HOST_NAME, "127.0.0.1")
        self.tls = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
        authority.issue_cert("engine.example.org").configure_cert(self.tls)
        pems = {"tls.crt": server.cert_chain_pems[0], "tls.key": server.private_key_pem, "ca.crt": authority.cert_pem}
        self.secrets = {
            "codalta": {
                "database-url": database_url,
                "broker-url": redis.url,
                "api-token": TOKEN,
                "fhir-url": fhir.url,
                "fhir-token": "token-of-the-fhir-server",
                "oidc-client-secret": "secret-of-the-client",
            },
            "codalta-tls": {name: pem.bytes().decode() for name, pem in pems.items()},
        }
        (folder / "codalta-packs").mkdir()
        (folder / "codalta-packs" / "2027-01").symlink_to(SHIPPED)
        (folder / "codalta-site").mkdir()
        (folder / "codalta-site" / "vocabulary.csv").write_text(f"terms,code\n{SITE_TERM},K35.80\n")
        add_patient(fhir.url, "1001", PATIENT_SYSTEM)

    def pods(self, *values):
        return {component: Pod(spec, self) for component, spec in pod_specs(render(*values)).items()}


@contextmanager
def site(folder, database_url):
    with Redis() as redis, FakeFhirServer() as fhir:
        yield Site(folder, database_url, redis, fhir)


@contextmanager
def running(*pods):
    """Starts them all at once, as a cluster does."""
    with ExitStack() as stack:
        for pod in pods:
            stack.callback(pod.kill)
            pod.spawn()
        for pod in pods:
            pod.await_ready()
        yield


class Sender:
    """An integration engine, which uses TLS where the listener has it."""

    def __init__(self, listener, site):
        self._ports = listener.ports
        self._tls = site.tls if "CODALTA_MLLP_TLS_CERTIFICATE" in listener.env else None

    def send(self, message):
        """The acknowledgement code."""
        with ExitStack() as stack:
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", self._ports["mllp"]), PATIENCE))
            if self._tls:
                connection = stack.enter_context(self._tls.wrap_socket(connection, server_hostname=HOST_NAME))
            connection.sendall(frame(message))
            answer = b""
            while b"\x1c" not in answer:
                answer += (received := connection.recv(4096))
                assert received, "the listener hung up"
        return answer.partition(b"\rMSA|")[2][:2].decode()

    def http(self, method, path, **options):
        url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._ports['http']}{path}"
        options |= {"verify": self._tls or False, "trust_env": False, "timeout": PATIENCE}
        return httpx2.request(method, url, headers={"Authorization": f"Bearer {TOKEN}"}, **options).raise_for_status()

    def await_written(self, count):
        def written():
            counts = self.http("GET", "/api/status").json()
            assert not counts["failed"], self.http("GET", "/api/documents?state=failed").text
            return counts["written"] == count

        wait_for(written, f"{count} written documents")
