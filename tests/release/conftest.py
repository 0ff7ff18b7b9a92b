"""The tests in this folder hold each release to its promises, through the public interface alone.

Each says "at least this, and with this meaning", so an addition breaks none of them. If one
fails, a user's program or file has broken too: mend the library, and leave the test as it is.
A test changes only together with an upgrade step in CHANGELOG.md.
"""

import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures" / "release"


@pytest.fixture
def copy_of(tmp_path):
    """Gives the path of a fresh copy of a file that the release wrote."""
    return lambda name: Path(shutil.copyfile(FIXTURES / name, tmp_path / name))
