import pytest

from tests.admin.command import Command


@pytest.fixture
def daicho(capsys):
    return Command(capsys)
