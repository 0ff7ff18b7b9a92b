"""The files that commands open, the ones that they must not overwrite, and JAX's cache."""

import io
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bayeszoo.bo.storage.files import is_study_file, write_atomically
from bayeszoo.bo.storage.settings import Absent
from bayeszoo.bo.study.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def open_study(path: Path) -> Study:
    """Open a study for anything but asking, which alone needs all of the user's own functions."""
    if not path.expanduser().exists():
        raise FileNotFoundError(f"There is no study at {path}. 'bayeszoo init' creates one.")
    study = Study._open(path, {}, need_functions=False)
    if isinstance(study._setup.feasible, Absent):  # in memory only: the file keeps its name
        study._setup = replace(study._setup, feasible=None)
    return study


def check_output(path: Path, *, force: bool) -> None:
    """Refuse before any work is done."""
    path = path.expanduser()
    if path.is_file():
        if is_study_file(path):
            raise FileExistsError(f"{path} is a study, and is never replaced. Choose another name.")
        if not force:
            raise FileExistsError(f"{path} exists. Choose another name, or pass --force.")
    elif not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise PermissionError(f"There is no permission to write {path}.")


def save_picture(figure: "Figure", path: Path) -> None:
    content = io.BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower())
    write_atomically(path, content.getvalue())


def cache_compilations() -> None:
    """Each command is a new process, which would compile the model again.

    JAX reads these variables when it is imported, so call this first.
    """
    with suppress(OSError, RuntimeError):  # without a home folder it is only slower
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            folder = _user_cache() / "bayeszoo" / "jax"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds code that will run
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")


def _user_cache() -> Path:
    if named := os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"):
        return Path(named)
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
