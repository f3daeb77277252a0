import pytest

from tests.support.desk import open_desk
from tests.support.fake_fhir import FakeFhirServer
from tests.support.fhir_server import add_encounter, add_patient


@pytest.fixture
def fake():
    """The fake FHIR server, holding the patient that test messages name by default, with the visit V."""
    with FakeFhirServer() as server:
        add_encounter(server.url, "V", add_patient(server.url, "1001"))
        yield server


@pytest.fixture
def desk(tmp_path, database_url, fake):
    with open_desk(tmp_path, database_url=database_url, fhir_url=fake.url) as opened:
        yield opened
