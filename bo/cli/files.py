"""The files that commands open, the ones that they must not overwrite, and JAX's cache."""

import io
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from bayeszoo.bo.storage.files import refuse_study, write_atomically
from bayeszoo.bo.study.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def open_study(path: Path) -> Study:
    """Open a study for anything but asking, which alone needs all of the user's own functions."""
    if not path.expanduser().exists():
        raise FileNotFoundError(f"There is no study at {path}. 'bayeszoo init' creates one.")
    cache_compilations()  # some models are loaded even to check a result
    return Study.open(path, strict=False)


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
            folder = user_cache_path("bayeszoo", appauthor=False) / "jax"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds code that will run
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")
