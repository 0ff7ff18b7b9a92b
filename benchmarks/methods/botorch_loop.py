"""BoTorch's tutorial loop: a Sobol start, then fit a model and maximise LogEI at each ask."""

import math
import warnings
from collections.abc import Callable

import numpy as np
import torch
from botorch.acquisition import LogExpectedImprovement
from botorch.exceptions import BotorchWarning, ModelFittingError
from botorch.fit import fit_fully_bayesian_model_nuts, fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.additive_gp import OrthogonalAdditiveGP
from botorch.models.fully_bayesian import SaasFullyBayesianSingleTaskGP
from botorch.models.model import Model
from botorch.models.transforms import Standardize
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.utils.warnings import NumericalWarning
from scipy.stats import qmc

from bayeszoo import bo
from benchmarks.loop import Parameters, Params
from benchmarks.methods.peers import from_unit

NUM_START = 10  # as in Optuna's samplers
ADDITIVE_REFIT_EVERY = 5  # its fit takes several seconds

Fit = Callable[[torch.Tensor, torch.Tensor, Model | None], Model]


def _maximise_posterior(model: SingleTaskGP) -> Model:
    try:
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    except ModelFittingError:
        warnings.warn("BoTorch's fit failed; this ask uses the initial values.", stacklevel=1)
    return model.eval()


def fit_default(x: torch.Tensor, y: torch.Tensor, previous: Model | None) -> Model:
    return _maximise_posterior(SingleTaskGP(x, y))


def fit_additive(x: torch.Tensor, y: torch.Tensor, previous: Model | None) -> Model:
    """Conditions on every result, but keeps the hyperparameters between refits."""
    model = OrthogonalAdditiveGP(x, y)
    if previous is None or len(y) % ADDITIVE_REFIT_EVERY == 0:
        return _maximise_posterior(model)
    with torch.no_grad():
        for new, old in zip(model.parameters(), previous.parameters(), strict=True):
            new.copy_(old)
    return model.eval()


def fit_saas(x: torch.Tensor, y: torch.Tensor, previous: Model | None) -> Model:
    model = SaasFullyBayesianSingleTaskGP(x, y, outcome_transform=Standardize(1))
    fit_fully_bayesian_model_nuts(model, disable_progbar=True)
    return model


class BoTorchLoop:
    """Searches the unit cube, in which a choice is one-hot, and rounds the point that it finds.

    BoTorch has no notion of a failed trial, so one counts as the worst result so far.
    """

    def __init__(self, space: Parameters, seed: int, fit: Fit) -> None:
        for category in (BotorchWarning, NumericalWarning, RuntimeWarning):
            warnings.filterwarnings("ignore", category=category)
        self.space, self.seed, self.fit = space, seed, fit
        self.start = qmc.Sobol(len(space), rng=seed).random_base2(NUM_START.bit_length())
        self.model: Model | None = None
        self.x: list[list[float]] = []
        self.y: list[float] = []

    def ask(self) -> bo.Trial:
        number = len(self.y)
        if number < NUM_START:
            return bo.Trial(number, from_unit(self.space, self.start[number]))
        torch.manual_seed(100_000 * self.seed + number)
        x = torch.tensor(self.x, dtype=torch.float64)
        y = -torch.tensor(np.nan_to_num(self.y, nan=np.nanmax(self.y)))[:, None]
        self.model = self.fit(x, y, self.model)
        point, _ = optimize_acqf(
            LogExpectedImprovement(self.model, best_f=y.max()),
            bounds=torch.stack([torch.zeros_like(x[0]), torch.ones_like(x[0])]),
            q=1,
            num_restarts=10,
            raw_samples=512,
            options={"sample_around_best": True},
        )
        return bo.Trial(number, self._decode(point[0].tolist()))

    def tell(self, trial: bo.Trial, value: float) -> None:
        self.add(trial.params, value)

    def add(self, params: Params, value: float) -> None:
        self.x.append(self._encode(params))
        self.y.append(value if math.isfinite(value) else math.nan)

    def _encode(self, params: Params) -> list[float]:
        row: list[float] = []
        for name, parameter in self.space.items():
            if isinstance(parameter, bo.Choice):
                row += [float(option == params[name]) for option in parameter.options]
            else:
                row.append(float(parameter.to_unit(np.asarray(params[name], dtype=float))))
        return row

    def _decode(self, row: list[float]) -> Params:
        columns, unit = iter(row), []
        for parameter in self.space.values():
            if isinstance(parameter, bo.Choice):
                winner = np.argmax([next(columns) for _ in parameter.options])
                unit.append(parameter.to_unit(np.asarray(winner)))
            else:
                unit.append(next(columns))
        return from_unit(self.space, np.array(unit))
