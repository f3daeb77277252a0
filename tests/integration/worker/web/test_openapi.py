import json
import re

import pytest
from fastapi.openapi.models import OpenAPI

from tests.support.manual import ROOT
from tests.support.messages import mdm
from tests.support.service import TOKEN


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/ledger.sqlite3"


@pytest.fixture
def api(browser):
    browser.headers = {"Authorization": f"Bearer {TOKEN}"}
    return browser


def operations(description):
    return {(method.upper(), path): each for path, own in description["paths"].items() for method, each in own.items()}


def test_the_description_is_whole_and_has_the_manuals_routes(api):
    description = api.get("/api/openapi.json").json()
    OpenAPI.model_validate(description)
    references = set(re.findall(r'"\$ref": "([^"]*)"', json.dumps(description)))
    assert references <= {f"#/components/schemas/{name}" for name in description["components"]["schemas"]}
    manual = re.findall(r"^\| `(GET|POST) (/api[^`]*)`", (ROOT / "docs/service.md").read_text("utf-8"), re.M)
    assert {(method, re.sub(r"{\w+}", "{id}", path)) for method, path in operations(description)} == set(manual)
    assert all(each["security"] for each in operations(description).values())
    body = operations(description)["POST", "/api/code"]["requestBody"]["content"]["application/json"]["schema"]
    assert body["required"] == ["text"]


def test_every_route_refuses_a_filter_that_it_does_not_know(api):
    for method, path in operations(api.get("/api/openapi.json").json()):
        answer = api.request(method, re.sub(r"{\w+}", "1", path), params={"estado": "held"})
        assert (answer.status_code, "'estado'" in answer.json()["detail"]) == (422, True), path


def test_a_misspelt_or_doubled_filter_lists_and_releases_nothing(api, desk):
    desk.take(mdm("asma", event="T06", document="B", parent="A"))
    assert api.post("/api/retry?raeson=scanned").json()["detail"].endswith("this route takes reason")
    assert desk.states() == {"B": "held:no_parent"}
    assert api.get("/api/documents?state=held&state=failed").status_code == 422
    assert len(api.get("/api/documents?state=held&limit=5").json()) == 1


def test_coding_a_text_can_be_turned_off(api):
    assert "CODALTA_CODE_REQUESTS is 0" in api.post("/api/code", json={"text": "Asma."}).json()["detail"]
