"""A learned model as one file: a zip of JSON and NumPy arrays. See `docs/formats.md`."""

import dataclasses
import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from bayeszoo.bo.driver.scaling import Scaling
from bayeszoo.bo.learning.model import LearnedModel, LearningReport
from bayeszoo.bo.learning.scaling import LearnedScaling
from bayeszoo.bo.limits import MAX_FILE_BYTES, check_limit
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.storage.files import read_file, write_atomically
from bayeszoo.bo.trial import parse_direction
from bayeszoo.inference.training_settings import TrainingSettings
from bayeszoo.models.banner import Banner, Scales
from bayeszoo.models.network import Network

FORMAT_VERSION = 1
_FORMAT = "bayeszoo learned model"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError)


def save_model(model: LearnedModel, path: str | os.PathLike[str]) -> None:
    write_atomically(path, to_bytes(model))


def load_model(path: str | os.PathLike[str]) -> LearnedModel:
    """Read what `LearnedModel.save` wrote. No code is run."""
    return from_bytes(read_file(path), str(Path(path).expanduser()))


def to_bytes(model: LearnedModel) -> bytes:
    """Equal models give equal bytes."""
    banner = model.surrogate
    header = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "space": model.space.to_json(),
        "direction": model.direction,
        "spread": model.scaling.spread,
        "settings": dataclasses.asdict(model.settings),
        "report": dataclasses.asdict(model.report),
    }
    arrays = {
        **{f"layer_{index}": layer for index, layer in enumerate(banner.network.layers)},
        "readout": banner.network.readout,
        **banner.typical._asdict(),
        **({} if banner.affinity is None else {"affinity": banner.affinity}),
        **model.scaling.pooled._asdict(),
        "embeddings": model.embeddings,
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        text = json.dumps(header, indent=1, default=np.generic.item)
        archive.writestr(zipfile.ZipInfo("model.json"), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, np.asarray(array, "<f8"), allow_pickle=False)
    return buffer.getvalue()


def from_bytes(content: bytes, name: str) -> LearnedModel:
    """`name` says in an error where the bytes came from."""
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
                arrays = {m[:-4]: np.load(io.BytesIO(archive.read(m))) for m in members}
                return _build(header, arrays)
    except (*_DAMAGE, AttributeError) as error:
        raise ValueError(f"{name} is damaged, or is not a learned model: {error}.") from error
    raise ValueError(
        f"{name} has the newer format version {header['version']}, and this bayeszoo reads up to "
        f"{FORMAT_VERSION}. Upgrade bayeszoo."
    )


def _build(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> LearnedModel:
    settings, space = TrainingSettings(**header["settings"]), Space.from_json(header["space"])
    layers = tuple(arrays[f"layer_{index}"] for index in range(settings.depth + 1))
    network = Network(
        layers, arrays["readout"], np.array(settings.blur, float), settings.activation
    )
    widths = [len(Encoding(space).owners) + network.latent_dim, *(a.shape[-1] for a in layers)]
    if [len(matrix) - 1 for matrix in (*layers, network.readout)] != widths:
        raise ValueError("its weights do not fit its space")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("some of its numbers are not finite")
    banner = Banner(
        network,
        Scales(*(arrays[name] for name in Scales._fields)),
        arrays["affinity"] if settings.additive else None,
        head=settings.head,
        residual=settings.residual,
        own_level=settings.scaling != "shared",
    )
    pooled = Scaling(arrays["losses"], arrays["scores"])
    scaling = LearnedScaling(str(settings.scaling), pooled, float(header["spread"]))
    report = LearningReport(**header["report"] | {"notes": tuple(header["report"]["notes"])})
    direction = parse_direction(header["direction"])
    return LearnedModel(banner, space, direction, scaling, settings, arrays["embeddings"], report)
