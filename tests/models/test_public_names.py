"""Each built-in model is a file that a user can copy: it needs nothing private."""

import ast
import inspect
from pathlib import Path

import pytest

from bayeszoo import models
from bayeszoo.bo.stored_model import built_in

BUILT_IN = [*built_in(), "Banner", "MultiFidelity", "Transfer"]


def private_imports(source):
    """All that it imports from the package, except by `from bayeszoo.models import Public`."""
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names if alias.name.startswith("bayeszoo")]
        elif isinstance(node, ast.ImportFrom) and (node.level or "bayeszoo" in node.module):
            allowed = models.__all__ if (node.level, node.module) == (0, "bayeszoo.models") else []
            found += [alias.name for alias in node.names if alias.name not in allowed]
    return found


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_model_has_its_own_file_and_imports_only_public_names(name):
    source = Path(inspect.getfile(getattr(models, name))).read_text()
    assert private_imports(source) == []
    assert [other for other in BUILT_IN if f"\nclass {other}" in source] == [name]


@pytest.mark.parametrize(
    "line",
    [
        "from bayeszoo.models.columns import by_column",
        "from bayeszoo.models import columns",
        "from bayeszoo import models",
        "import bayeszoo.models.columns",
        "from . import Process",
        "def later():\n    from bayeszoo.inference import fit",
    ],
)
def test_a_private_import_is_seen(line):
    assert len(private_imports(line)) == 1
