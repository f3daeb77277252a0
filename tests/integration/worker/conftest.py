import pytest

from tests.support.desk import open_desk
from tests.support.fake_fhir import FakeFhirServer
from tests.support.fhir_server import add_encounter, add_patient
from tests.support.review import open_browser


@pytest.fixture
def fake():
    with FakeFhirServer() as server:
        add_encounter(server.url, "V", add_patient(server.url, "1001"))
        yield server


@pytest.fixture
def chosen():
    """Settings, for a test to parametrise."""
    return {}


@pytest.fixture
def desk(tmp_path, database_url, fake, chosen):
    with open_desk(tmp_path, database_url=database_url, fhir_url=fake.url, **chosen) as opened:
        yield opened


@pytest.fixture
def browser(desk):
    with open_browser(desk) as opened:
        yield opened
