"""The tests in this folder hold release b484026 to what its manual added to the first release's.

Like those one folder up, they use the public interface alone, and say "at least this, and with
this meaning". If one fails, mend the library and leave the test as it is.

They leave open what that release got wrong, and what a built-in model suggests or predicts.
"""

import shutil
from pathlib import Path

import pytest

from tests.release.b484026.recipes import FIXTURES


@pytest.fixture
def copy_of(tmp_path):
    """Gives the path of a fresh copy of a file that the release wrote."""
    return lambda name: Path(shutil.copyfile(FIXTURES / name, tmp_path / name))
