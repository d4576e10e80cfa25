"""Where the tests find heavy tools and outside data."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CACHE = ROOT / ".cache"
EXAMPLE = (ROOT / "examples" / "orders.csv", "--stock", ROOT / "examples" / "stock.csv")


def missing(tool, remedy):
    """Skip the test, or in CI fail it."""
    message = f"{tool} is not installed. {remedy}"
    if os.environ.get("CI"):
        pytest.fail(message)
    pytest.skip(message)


def retail_day(name):
    """A day of the UCI Online Retail data set, which is kept outside the project."""
    path = Path(os.environ.get("RETAIL_DATA", ROOT.parent / "shared" / "retail")) / f"{name}.csv"
    if not path.exists():
        pytest.skip("Set RETAIL_DATA to a folder that holds the Online Retail data, one CSV file a day.")
    return path
