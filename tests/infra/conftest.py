import json

import pytest

from tests.infra.arm import Deployment
from tests.infra.bicep import compiled
from tests.toolbox import ROOT


@pytest.fixture(scope="session")
def sample():
    """The sample parameters, with the values that a team must fill in."""
    parameters = json.loads((ROOT / "infra/parameters.sample.json").read_text())
    return parameters | {
        "alertEmails": ["on-call@shop.invalid"],
        "operatorGroupId": "11111111-1111-1111-1111-111111111111",
    }


@pytest.fixture(scope="session")
def main(sample):
    return Deployment(compiled("main"), sample)


@pytest.fixture(scope="session")
def subscriptions(main):
    return Deployment(compiled("subscriptions"), main.outputs["subscriptions"])
