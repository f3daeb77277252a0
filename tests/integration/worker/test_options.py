"""Each kind of credential in the settings reaches the fake FHIR server."""

import base64

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.desk import open_desk
from tests.support.messages import mdm
from tests.support.tokens import verified


def state_with(folder, fake, **credentials):
    with open_desk(folder, fhir_url=fake.url, **credentials) as desk:
        desk.take(mdm("asma"))
        return desk.states()["DOC-1"]


@pytest.mark.parametrize(("token", "state"), [("right", "written"), ("wrong", "delivery:unavailable")])
def test_bearer_token(tmp_path, fake, token, state):
    fake.grant, fake.tokens = (lambda *_: False), ["right"]
    assert state_with(tmp_path, fake, fhir_token=token) == state


def test_client_credentials(tmp_path, fake):
    basic = f"Basic {base64.b64encode(b'codalta:secret').decode()}"
    fake.grant = lambda form, headers: (headers["Authorization"], form["scope"]) == (basic, "all")
    client = {"fhir_client_id": "codalta", "fhir_client_secret": "secret", "fhir_token_url": f"{fake.url}/token"}
    assert state_with(tmp_path, fake, fhir_scope="all", **client) == "written"


def test_smart_backend_services(tmp_path, fake):
    key, file = ec.generate_private_key(ec.SECP384R1()), tmp_path / "key.pem"
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    file.write_bytes(key.private_bytes(*form))

    def grant(form, _):
        header, claims = verified(form["client_assertion"], key.public_key())
        return (header["kid"], claims["iss"]) == ("key-1", "codalta")

    fake.grant = grant
    assert state_with(tmp_path, fake, fhir_client_id="codalta", fhir_private_key=file, fhir_key_id="key-1") == "written"
