"""The validating FHIR server of tests/fhir-server, and shortcuts for looking into it."""

import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.support.messages import ENCOUNTER_SYSTEM, PATIENT_SYSTEM
from tests.support.needs import missing

FOLDER = Path(__file__).parents[1] / "fhir-server"


def need_node_packages():
    if not (shutil.which("node") and shutil.which("npm")):
        missing("Node with npm")
    if not (FOLDER / "node_modules").is_dir():
        missing("`make install-fhir-server`")


@contextmanager
def fhir_server():
    """Yields the address of an empty server. It slows as it fills, so start one for each test module."""
    need_node_packages()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["node", "server.mjs", str(port)]
    with subprocess.Popen(command, cwd=FOLDER, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n", "the FHIR server did not start"
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def call(method, url, resource=None, **params):
    # Plain HTTP on loopback: loading the trusted certificates for each call would only take time.
    response = httpx2.request(method, url, json=resource, params=params, verify=False, trust_env=False, timeout=60)
    assert response.is_success, response.text
    return response.json()


def create(url, resource):
    created = call("POST", f"{url}/{resource['resourceType']}", resource)
    return f"{created['resourceType']}/{created['id']}"


def read(url, reference):
    return call("GET", f"{url}/{reference}")


def update(url, resource):
    return call("PUT", f"{url}/{resource['resourceType']}/{resource['id']}", resource)


def search(url, resource_type, **params):
    bundle = call("GET", f"{url}/{resource_type}", **{"_count": 1000, **params})
    return [entry["resource"] for entry in bundle.get("entry", [])]


def add_patient(url, value, system=PATIENT_SYSTEM, **elements):
    return create(url, {"resourceType": "Patient", "identifier": [{"system": system, "value": value}], **elements})


def add_encounter(url, value, patient, system=ENCOUNTER_SYSTEM, kind="IMP", **elements):
    encounter = {
        "resourceType": "Encounter",
        "identifier": [{"system": system, "value": value}],
        "status": "finished",
        "class": {"system": "http://terminology.hl7.org/CodeSystem/v3-ActCode", "code": kind},
        "subject": {"reference": patient},
    }
    return create(url, encounter | elements)
