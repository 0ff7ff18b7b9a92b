"""The fit of one model to several outcomes, each of which has a view with the same draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeszoo.inference.fits.posterior import Fit
from bayeszoo.inference.predict.leave_one_out import LeftOut
from bayeszoo.inference.target.data import Data, Rows
from bayeszoo.inference.target.frames import Info, Points
from bayeszoo.inference.target.target import Target


def fit_of(views: Mapping[str, tuple[Target, Data]], guides: dict[str, Any], *rest: Any) -> Fit:
    """From each outcome's model and data, the sampler's guides, and the other fields of a `Fit`."""
    guided = {name: (t, data._replace(guides=guides)) for name, (t, data) in views.items()}
    target, data = next(iter(guided.values()))
    if target.focus is None:
        return Fit(target, data, *rest)
    fits = {name: Fit(*view, *rest) for name, view in guided.items()}
    return JointFit(target, data, *rest, _fits=fits)


@dataclass(frozen=True, repr=False, eq=False)
class JointFit(Fit):
    """Its samples, its health and its ArviZ object are of all. `fit[name]` predicts one."""

    _fits: Mapping[str, Fit] = field(default_factory=dict, kw_only=True)

    def __getitem__(self, outcome: str) -> Fit:
        if outcome not in self._fits:
            raise KeyError(f"There is no outcome {outcome!r}, only {list(self._fits)}.")
        return self._fits[outcome]

    @property
    def y(self) -> np.ndarray:
        """Those of its one outcome."""
        return self._sole.y

    @property
    def _sole(self) -> Fit:
        name, *others = self._fits
        if others:
            raise ValueError(
                f"The fit has the outcomes {list(self._fits)}. Pick one: fit[{name!r}]."
            )
        return self._fits[name]

    @property
    def _left_out(self) -> LeftOut:
        return self._sole._left_out  # noqa: SLF001

    def _points(self, x: Points, info: Info | None) -> Rows:
        return self._sole._points(x, info)  # noqa: SLF001

    def _result_groups(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        for name, fit in reversed([*self._fits.items()]):
            for kind, group in fit._result_groups().items():  # noqa: SLF001
                found[kind] = (
                    group if kind == "prior" else {name: group["y"], **found.get(kind, {})}
                )
        return found

    def _result_axes(self, coords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        axes, labels = dict[str, Any](), dict[str, Any]()
        for name, fit in self._fits.items():
            axis, own = fit._axis_of(name, coords)  # noqa: SLF001
            axes, labels = axes | axis, labels | own
        return axes, labels
