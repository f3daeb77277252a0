import pytest

from tests.support.desk import CODES, SignableCoder
from tests.support.service import code_of, is_principal, stands

WORDS = {code: word for word, code in CODES.items()}


@pytest.fixture
def database_url(postgres_url):
    """The model run takes stays through SQLite."""
    return postgres_url


@pytest.fixture(autouse=True)
def coder(desk):
    signable = SignableCoder()
    desk.coder.code_stays = signable.code_stays
    return signable


@pytest.fixture
def record(desk, fake):
    """Does the waiting work, and gives a patient's standing codes, with `*` if principal and `!` if confirmed."""

    def words(patient="Patient/1"):
        desk.take()
        own = [each for each in fake.of_type("Condition") if each["subject"]["reference"] == patient and stands(each)]
        confirmed = [each["verificationStatus"]["coding"][0]["code"] == "confirmed" for each in own]
        return sorted(
            WORDS.get(code_of(each), code_of(each)) + "*" * is_principal(each) + "!" * is_confirmed
            for each, is_confirmed in zip(own, confirmed, strict=True)
        )

    return words
