import os

import pytest

from tests.support.needs import pytest_terminal_summary  # noqa: F401
from tests.support.servers import Postgres, RabbitMQ, Redis

# OpenMP threads spin while they wait for each other, which makes training crawl on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_shell():
    """A developer's own CODALTA_* variables may name a real database or FHIR server."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.upper().startswith("CODALTA_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    url = postgres.new_database()
    yield url
    postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/ledger.sqlite3"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture
def rabbitmq():
    with RabbitMQ() as server:
        yield server
