import pytest

from tests.infra.arm import Deployment
from tests.infra.bicep import compiled
from tests.infra.template import SAMPLE, main_with


@pytest.fixture(scope="session")
def sample():
    return SAMPLE


@pytest.fixture(scope="session")
def main():
    return main_with()


@pytest.fixture(scope="session")
def subscriptions(main):
    return Deployment(compiled("subscriptions"), main.outputs["subscriptions"])
