"""What a learned model's file holds. See `docs/formats.md`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from bayeszoo.bo.learning import archive
from bayeszoo.bo.learning.report import LearningReport
from bayeszoo.bo.learning.scaling import LearnedScaling
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.scaling.maps import Scaling
from bayeszoo.bo.space import Floats, Params, Space, labels
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.trial import parse_direction
from bayeszoo.inference import TrainingSettings
from bayeszoo.models.banner import Banner, Scales
from bayeszoo.models.network import Network
from bayeszoo.models.past_tasks import PastTasks

_PAST = [f"past_{name}" for name in PastTasks._fields]  # the arrays that format 2 adds


def _held_json(held: Params) -> dict[str, Any]:
    return {name: labels.to_json(value) for name, value in held.items()}


def contents(model: Any) -> tuple[archive.Header, dict[str, Any]]:
    """The header and the arrays of a model's file.

    Args:
        model: The `LearnedModel` to write.
    """
    banner = model.surrogate
    if not model.is_data:
        raise TypeError(
            f"A file holds no code, so it cannot hold a {type(banner).__name__}. Save the model "
            "that `learn` gave, and replace its surrogate after loading it."
        )
    header: archive.Header = {
        "space": (model.origin or model.space).to_json(),
        "direction": model.direction,
        "spread": model.scaling.spread,
        "settings": asdict(model.settings),
        "report": asdict(model.report),
        "drifts": banner.drifts,
    }
    arrays = {
        **{f"layer_{index}": layer for index, layer in enumerate(banner.network.layers)},
        "readout": banner.network.readout,
        **banner.typical._asdict(),
        **({} if banner.affinity is None else {"affinity": banner.affinity}),
        **model.scaling.pooled._asdict(),
        "embeddings": model.embeddings,
    }
    header |= {"unseen": model.unseen} if model.unseen else {}
    header |= {"bounds": model.bounds} if model.bounds else {}
    header |= {"objective": model.objective} if model.objective else {}
    header |= {"held": _held_json(model.held)} if model.held else {}
    header |= {"aliases": model.aliases} if model.aliases else {}
    synonyms = {name: list(each.items()) for name, each in model.synonyms.items()}
    header |= {"synonyms": synonyms} if synonyms else {}
    header |= {"saturating": model.saturating} if model.saturating else {}
    header |= {"searched": model.space.to_json()} if model.origin else {}
    arrays |= {} if model.covered is None else {"covered": model.covered}
    arrays |= dict(zip(_PAST, banner.past, strict=True)) if banner.past else {}
    return header, arrays


def fields(header: archive.Header, arrays: dict[str, Floats]) -> dict[str, Any]:
    """The inverse of `contents`: the arguments of a `LearnedModel`.

    Args:
        header: From `model.json`.
        arrays: By name.
    """
    settings, space = TrainingSettings(**header["settings"]), Space.from_json(header["space"])
    layers = tuple(arrays[f"layer_{index}"] for index in range(settings.depth + 1))
    network = Network(
        layers, arrays["readout"], np.array(settings.blur, float), settings.activation
    )
    columns = len(Encoding(space).owners)
    widths = [columns + network.latent_dim, *(a.shape[-1] for a in layers)]
    if [len(matrix) - 1 for matrix in (*layers, network.readout)] != widths:
        raise ValueError("its weights do not fit its space")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("some of its numbers are not finite")
    past = PastTasks(*(arrays[name] for name in _PAST)) if arrays.keys() & _PAST else None
    if past:
        points, _ = past.weights.shape
        if (past.points.shape, past.lengthscale.shape) != ((points, columns), (columns,)):
            raise ValueError("its past tasks' arrays do not fit its space")
    banner = Banner(
        network,
        Scales(*(arrays[name] for name in Scales._fields)),
        arrays["affinity"] if settings.additive else None,
        head=settings.head,
        residual=settings.residual,
        own_level=settings.scaling != "shared",
        drifts=bool(header.get("drifts")),
        past=past,
    )
    pooled = Scaling(arrays["losses"], arrays["scores"])
    scaling = LearnedScaling(str(settings.scaling), pooled, float(header["spread"]))
    report = LearningReport(**header["report"] | {"notes": tuple(header["report"]["notes"])})
    direction = header["direction"] and parse_direction(header["direction"])
    unseen = {name: list(map(int, places)) for name, places in header.get("unseen", {}).items()}
    bounds = Objective(bounds=header.get("bounds")).bounds
    if (covered := arrays.get("covered")) is not None and covered.shape != (2, columns):
        raise ValueError("what it covers does not fit its space")
    searched = Space.from_json(header["searched"]) if "searched" in header else None
    return dict(  # noqa: C408
        surrogate=banner,
        space=searched or space,
        direction=direction,
        scaling=scaling,
        settings=settings,
        embeddings=arrays["embeddings"],
        report=report,
        unseen=unseen,
        bounds=bounds,
        objective=header.get("objective"),
        covered=covered,
        held={name: labels.from_json(value) for name, value in header.get("held", {}).items()},
        aliases=dict(header.get("aliases", {})),
        synonyms={name: dict(pairs) for name, pairs in header.get("synonyms", {}).items()},
        saturating=tuple(header.get("saturating", ())),
        origin=space if searched else None,
    )
