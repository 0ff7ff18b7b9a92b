"""From a model and its data to a belief."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.inference.beliefs.belief import Belief
from bayeszoo.inference.beliefs.checked import CheckedModel
from bayeszoo.inference.beliefs.observations import Encoding, Measured, Observations
from bayeszoo.inference.checks import checks
from bayeszoo.inference.checks.unit_cube import check_scaled
from bayeszoo.inference.fits.warm_start import Chain
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.target.data import Rows
from bayeszoo.inference.target.frames import Info, Layout, Outcomes, by_outcome
from bayeszoo.inference.target.target import Model, named_arguments


@numerics()
def condition(
    model: Model,
    x: ArrayLike,
    y: Outcomes,
    state: Chain | None = None,
    seed: Any = 0,
    *,
    noise: Outcomes | None = None,
    info: Info | None = None,
    encoding: Encoding | None = None,
    num_draws: int | None = None,
) -> tuple[Belief, Chain]:
    """Run the short chain of a study's asks. Returns a belief, and the chain's next state.

    The draws suit a decision, but they are no converged sample: `fit` gives that. The data are used
    as given, and are padded to a few sizes, so that a new row seldom needs a new compilation.

    Args:
        model: A NumPyro function `(x, y=None)`.
        x: The inputs, `(n, columns)`, such as `bo.encode` gives. There may be none yet.
        y: The results, `(n,)`. A built-in model needs them standardised. For a model with a site
            for each outcome, they go by name, with NaN where one was not measured. The belief is
            then that of the first, and `belief[name]` is that of any.
        state: What the last call returned. The chain then goes on, and needs no warm-up.
        seed: A number, or a NumPy generator.
        noise: Known standard deviations, which replace the model's. NaN where not known.
        info: Columns with one entry a row, for a model that takes `info`.
        encoding: `bo.Encoding(space)`, which gives the model its `columns` and `params`. Without
            it, each column is a parameter of its own.
        num_draws: How many draws to keep; by default fewer as the results grow.
    """
    layout = Layout.of(x)
    is_by_name = checks.is_by_name(model, y)
    rows = layout.rows(x, None if is_by_name else y, info)
    if num_draws is not None and num_draws < 1:
        raise ValueError(f"`num_draws` must be at least 1, but it is {num_draws}.")
    if encoding is not None and len(encoding.owners) != layout.width:
        raise ValueError(f"The encoding has {len(encoding.owners)} columns, and x {layout.width}.")
    if encoding is None and "params" in named_arguments(model):
        raise ValueError("The model takes `params`, so pass encoding=bo.Encoding(space).")
    encoding = encoding or _Box.around(rows.x)
    seen = Observations(rows.x, rows.y, noise, rows.info)
    if is_by_name:
        model, seen = _by_name(model, encoding, seen, y)
    checked = CheckedModel(model, encoding)
    if not state:  # later, a search crowds its points and results, which may look like a bad scale
        check_scaled(*checked.prepared(seen), layout)
    belief = believe(checked, seen, state or {}, np.random.default_rng(seed), num_draws=num_draws)
    return belief, belief.state


def believe(
    model: CheckedModel, seen: Observations, state: Chain, rng: np.random.Generator, **effort: Any
) -> Belief:
    """The same for a model and data that have been checked. `effort` is as for its `sample`."""
    predictive, state = model.sample(seen, state, rng, **effort)
    seed = int(rng.integers(2**32))
    return Belief(
        model=model, seen=seen, predictive=predictive, state=state, anchors=seen.x, seed=seed
    )


def _by_name(
    model: Model, encoding: Encoding, seen: Observations, y: Any
) -> tuple[Model, Observations]:
    rows = Rows(seen.x, None, encoding.values(seen.x), dict(seen.info or {}))
    focus, results = checks.by_name(model, rows, encoding.owners, y)
    noise = by_outcome(seen.noise, results)
    others = {name: Measured(column, noise[name]) for name, column in results.items()}
    own = others.pop(focus.name)
    return focus, seen._replace(y=own.y, noise=own.noise, others=others)


@dataclass(frozen=True, eq=False)
class _Box:
    """The encoding of plain numbers. A column spans [0, 1], unless its data lie outside that."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def around(cls, x: np.ndarray) -> "_Box":
        low, high = x.min(axis=0, initial=np.inf), x.max(axis=0, initial=-np.inf)
        is_outside = (low < 0) | (high > 1)
        return cls(np.where(is_outside, low, 0.0), np.where(is_outside, high, 1.0))

    @property
    def owners(self) -> range:
        return range(len(self.low))

    sources = owners

    def values(self, x: np.ndarray) -> dict[str, np.ndarray]:
        return {}

    def scattered(self, count: int, *, rising: bool = False) -> np.ndarray:
        unit = np.random.default_rng(0).random((count, len(self.low)))
        return np.asarray(
            self.low + (self.high - self.low) * (np.sort(unit, 0) if rising else unit)
        )

    def centre(self) -> np.ndarray:
        return np.asarray((self.low + self.high)[None] / 2)
