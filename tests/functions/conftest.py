import zipfile

import pytest

from infra import package
from tests.functions.deployment import deployed
from tests.functions.environment import prepared
from tests.functions.host import running_host


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """The Functions zip, unpacked outside the checkout."""
    folder = tmp_path_factory.mktemp("functions")
    package.build(folder / "app.zip")
    with zipfile.ZipFile(folder / "app.zip") as archive:
        archive.extractall(folder / "wwwroot")
    return folder / "wwwroot"


@pytest.fixture(scope="session")
def host(unpacked):
    """The worker, with no Daicho setting."""
    with running_host(*prepared(), unpacked) as running:
        yield running


@pytest.fixture
def app(host, service_bus_queues, service_bus, azure_storage, stripe_server, smtp_server, tmp_path):
    settings = {"DAICHO_SERVICE_BUS": service_bus, **stripe_server.environment, **smtp_server.environment}
    with deployed(host, service_bus_queues, azure_storage, settings, tmp_path) as deployment:
        yield deployment
