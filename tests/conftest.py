import pytest

from tests.support.clis import PINNED, VERSIONS


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also test the older CLI versions")


def pytest_generate_tests(metafunc):
    if "every_cli" in metafunc.fixturenames:
        versions = VERSIONS if metafunc.config.getoption("--all") else [PINNED]
        metafunc.parametrize("every_cli", versions, indirect=True)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def model(scripted_model):
    return scripted_model
