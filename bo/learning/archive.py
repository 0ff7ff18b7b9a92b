"""The container of a learned model's file: a zip of JSON and NumPy arrays, with a version."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.bo.learning.migration import migrate
from bayeszoo.bo.limits import MAX_FILE_BYTES, check_limit
from bayeszoo.bo.space import Floats

Header = dict[str, Any]  # the content of `model.json`
_Built = TypeVar("_Built")

FORMAT_VERSION = 3
_FORMAT = "bayeszoo learned model"


def pack(header: Header, arrays: Mapping[str, ArrayLike]) -> bytes:
    """The bytes of an archive. Equal contents give equal bytes.

    Args:
        header: What `model.json` holds besides the format's name and version.
        arrays: Each is stored as `name.npy`, in float64.
    """
    header = {"format": _FORMAT, "version": FORMAT_VERSION, **header}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        text = json.dumps(header, indent=1, default=np.generic.item)
        archive.writestr(zipfile.ZipInfo("model.json"), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, np.asarray(array, "<f8"), allow_pickle=False)
    return buffer.getvalue()


def _array(content: bytes) -> Floats:
    """`np.load` would set aside whatever room the header claims."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    numbers = np.frombuffer(stream.read(), dtype).astype(float)
    return numbers.reshape(shape, order="F" if is_fortran else "C")


def unpack(
    content: bytes, name: str, build: Callable[[Header, dict[str, Floats]], _Built]
) -> _Built:
    """Read an archive, or raise a ValueError that says whether it is damaged or too new.

    Args:
        content: What `pack` gave.
        name: Where the bytes came from, for an error.
        build: Makes the result from the header and the arrays. Its errors count as damage.
    """
    if not content.startswith(b"PK"):
        raise ValueError(f"{name} is not a bayeszoo learned model, or is damaged at its start.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_limit(sum(m.file_size for m in archive.infolist()), MAX_FILE_BYTES, "bytes")
            header = json.loads(archive.read("model.json"))
            if header["format"] != _FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            if header["version"] <= FORMAT_VERSION:
                members = (member for member in archive.namelist() if member.endswith(".npy"))
                arrays = {m[:-4]: _array(archive.read(m)) for m in members}
                migrate(header)
                return build(header, arrays)
    except Exception as error:  # a zip, JSON and NumPy's headers each fail in many ways
        raise ValueError(f"{name} is damaged, or is not a learned model: {error}.") from error
    raise ValueError(
        f"{name} has the newer format version {header['version']}, and this bayeszoo reads up to "
        f"{FORMAT_VERSION}. Upgrade bayeszoo."
    )
