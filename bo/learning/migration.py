"""The step from an older learned model's header to today's."""

import math
from typing import Any

import numpy as np

from bayeszoo.bo.space.descriptors import Descriptors


def migrate(header: dict[str, Any]) -> None:
    """Up to format 2, a model saw only a few descriptors, which its file did not name."""
    if header["version"] > 2:
        return
    models = [entry["model"] for entry in header.get("objectives", {}).values()] or [header]
    for parameter in (each for model in models for each in model["space"].values()):
        if stored := parameter.get("descriptors"):
            stored["chosen"] = _chosen(Descriptors.from_json(stored))


def _chosen(described: Descriptors) -> list[str]:
    """Each is the one that explains most of the variance that the earlier ones leave."""
    if not (names := described.varying):
        return []
    table = described.cells(list(dict(described.rows)), names)
    left = np.nan_to_num(table - np.nanmean(table, axis=0)) / np.nanmax(np.abs(table), axis=0)
    left /= np.linalg.norm(left, axis=0)
    most = len(names) if len(names) <= 8 else math.ceil(math.log2(len(left)))
    redundant = 0.1  # a column adds nothing if the chosen ones leave this share of its variance
    chosen: list[str] = []
    while len(chosen) < most and (shares := np.sum(left**2, axis=0)).max() > redundant:
        explained = np.sum(left * (left @ left.T @ left), axis=0) / shares.clip(redundant)
        best = int(np.argmax(np.round(explained, 6) * (shares > redundant)))
        left = left - np.outer(left[:, best], left[:, best] @ left) / shares[best]
        chosen.append(names[best])
    return chosen
