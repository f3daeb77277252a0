"""Sign-in, client credentials and SMART against the npm package `oidc-provider`."""

import json
import re
from types import SimpleNamespace

import httpx2
import pytest
from joserfc.jwk import ECKey, RSAKey

from codalta_integrations.fhir.client.auth import ClientCredentials, SmartBackend
from codalta_integrations.fhir.client.rest import FhirClient, FhirOptions
from codalta_integrations.fhir.errors import UnavailableError
from tests.support.desk import open_desk
from tests.support.fhir_server import FOLDER, need_node_packages
from tests.support.review import open_browser, problem
from tests.support.servers import Process, accepts, free_port, wait_for

# With characters that HTTP Basic must have form-encoded.
SECRET = "a secret: of+the/tests%"
MACHINE = {"grant_types": ["client_credentials"], "response_types": [], "redirect_uris": []}


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    need_node_packages()
    folder, port = tmp_path_factory.mktemp("provider"), free_port()
    keys = {"RS384": RSAKey.generate_key(2048), "ES384": ECKey.generate_key("P-384")}
    clients = [
        {"client_id": "page", "client_secret": SECRET, "redirect_uris": ["http://localhost/review/callback"]},
        {"client_id": "writer", "client_secret": SECRET, **MACHINE},
    ]
    for name, key in keys.items():
        (folder / name).write_bytes(key.as_pem(private=True))
        signed = {"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_signing_alg": name}
        jwks = {"keys": [key.as_dict(private=False) | {"kid": "1"}]}
        clients.append({"client_id": name, "jwks": jwks, **signed, **MACHINE})
    with Process(["node", "oidc.mjs", port, json.dumps(clients)], folder / "log", cwd=FOLDER) as process:
        wait_for(lambda: accepts(port) or process.await_ready(), "the provider")
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}", keys=folder)


def sign_in(browser, at_provider, account):
    """Follows the redirects, and fills in whichever of the provider's forms it shows."""
    page = at_provider.get(browser.get("/review/sign-in", follow_redirects=False).headers["location"])
    while not page.headers.get("location", "").startswith("http://localhost/"):
        if page.is_redirect:
            page = at_provider.get(page.url.join(page.headers["location"]))
        else:
            fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))
            action = re.search(r'action="([^"]+)"', page.text)[1]
            page = at_provider.post(action, data=fields | {"login": account, "password": "any"})
    return browser.get(page.headers["location"])


@pytest.mark.parametrize(
    ("group", "claim"),
    [("codificacion", "groups"), ("/codificacion", "groups"), ("codificacion", "realm_access.roles")],
)
def test_an_outsider_can_change_account_and_a_coder_gets_in_and_out(tmp_path, provider, group, claim):
    client = {"oidc_client_id": "page", "oidc_client_secret": SECRET, "public_url": "http://localhost"}
    with (
        open_desk(tmp_path, oidc_issuer=provider.url, oidc_group=group, oidc_groups_claim=claim, **client) as desk,
        open_browser(desk, signed_in=False) as browser,
        httpx2.Client(trust_env=False, timeout=60) as at_provider,
    ):
        assert "no pertenece" in problem(sign_in(browser, at_provider, "outsider"))
        assert "PRUEBA DOS (coder)" in sign_in(browser, at_provider, "coder").text
        browser.post("/review/sign-out")
        # The provider still has the coder's session, and must ask the next person who they are.
        assert "no pertenece" in problem(sign_in(browser, at_provider, "outsider"))


def token_sent(fake, auth):
    with FhirClient(FhirOptions(url=fake.url, auth=auth)) as client:
        client.read("Patient/1")
    return fake.requests[-1][2]["Authorization"].removeprefix("Bearer ")


@pytest.mark.parametrize("client", ["writer", "RS384", "ES384"])
def test_the_fhir_server_gets_a_token_that_the_provider_knows(fake, provider, client):
    given = {"client_id": client, "token_url": f"{provider.url}/token"}
    if client == "writer":
        auth = ClientCredentials(client_secret=SECRET, **given)
    else:
        auth = SmartBackend(private_key=provider.keys / client, key_id="1", **given)
    question = {"token": token_sent(fake, auth), "client_id": "writer", "client_secret": SECRET}
    answer = httpx2.post(f"{provider.url}/token/introspection", data=question, trust_env=False, timeout=60).json()
    assert (answer["active"], answer["client_id"]) == (True, client)


def test_another_clients_key_gets_no_token(fake, provider):
    auth = SmartBackend(
        client_id="RS384", private_key=provider.keys / "ES384", key_id="1", token_url=f"{provider.url}/token"
    )
    with pytest.raises(UnavailableError, match="gave no token"):
        token_sent(fake, auth)
