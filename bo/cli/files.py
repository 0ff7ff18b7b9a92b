"""The files that commands open, the ones that they must not overwrite, and JAX's settings."""

import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from bayeszoo.bo.storage.files import refuse_study, write_atomically
from bayeszoo.bo.study.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def open_study(path: Path) -> Study:
    """Open a study for anything but asking, which alone needs all of the user's own functions."""
    check_study(path)
    return Study.open(path, strict=False)


def check_study(path: Path) -> None:
    """Before a study is opened."""
    if not path.expanduser().exists():
        raise FileNotFoundError(f"There is no study at {path}. 'bayeszoo init' creates one.")
    prepare_jax()  # some models are loaded even to check a result


def check_output(path: Path, *, force: bool) -> None:
    """Refuse before any work is done."""
    path = path.expanduser()
    if path.is_file():
        refuse_study(path)
        if not force:
            raise FileExistsError(f"{path} exists. Choose another name, or pass --force.")
    elif not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise PermissionError(f"There is no permission to write {path}.")


def check_table(path: Path, *, force: bool) -> None:
    """`check_output`, for a table in the format that its name says."""
    from bayeszoo.bo.tables import check_format

    check_output(path, force=force)
    check_format(path)


def save_picture(figure: "Figure", path: Path) -> None:
    content = io.BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower())
    write_atomically(path, content.getvalue())


def prepare_jax() -> None:
    """Keep JAX from opening a context on each GPU. It reads this when it is imported."""
    if "BAYESZOO_DEVICE" not in os.environ and "jax" not in sys.modules:
        os.environ.setdefault("JAX_PLATFORMS", "cpu")
