import pytest

from tests.support.chromium import launch


@pytest.fixture(scope="module")
def chromium():
    with launch() as browser:
        yield browser
