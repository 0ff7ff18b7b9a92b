"""The libraries that have a pretrained model: what people tune in each, and how it is scored."""

import importlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayeszoo.bo import Choice, Float, Int
from bayeszoo.bo.space import Floats, Parameter, Params
from benchmarks.objectives.data_sets import Split


@dataclass(frozen=True)
class Library:
    """One pair of a classifier and a regressor."""

    module: str
    classes: tuple[str, str]
    space: Mapping[str, Parameter]
    defaults: Params  # each as the value in `space` that acts most like it
    most_rows: int
    fixed: Params = field(default_factory=dict)
    trees: str | None = None  # the parameter that counts trees; one fit scores smaller counts too


def _log(low: float, high: float) -> Float:
    return Float(low, high, log=True)


def _count(low: int, high: int) -> Int:
    return Int(low, high, log=True)


def _with_defaults(**pairs: tuple[Parameter, Any]) -> tuple[dict[str, Parameter], Params]:
    return {n: pair[0] for n, pair in pairs.items()}, {n: pair[1] for n, pair in pairs.items()}


_PENALTY = _log(1e-3, 100), 1e-3  # below its range a penalty does nothing, as at 0
_SHARE = Float(0.2, 1), 1.0

LIBRARIES = {
    "xgboost": Library(
        "xgboost",
        ("XGBClassifier", "XGBRegressor"),
        *_with_defaults(
            n_estimators=(_count(10, 1500), 100),
            learning_rate=(_log(1e-3, 1), 0.3),
            max_depth=(_count(1, 20), 6),
            min_child_weight=(_log(0.05, 100), 1.0),
            subsample=_SHARE,
            colsample_bytree=_SHARE,
            colsample_bylevel=_SHARE,
            gamma=(_log(1e-3, 20), 1e-3),
            reg_alpha=_PENALTY,
            reg_lambda=(_PENALTY[0], 1.0),
        ),
        most_rows=1500,
        fixed={"n_jobs": 1, "random_state": 0},
        trees="n_estimators",
    ),
    "lightgbm": Library(
        "lightgbm",
        ("LGBMClassifier", "LGBMRegressor"),
        *_with_defaults(
            n_estimators=(_count(10, 1500), 100),
            learning_rate=(_log(1e-3, 1), 0.1),
            num_leaves=(_count(2, 256), 31),
            max_depth=(_count(1, 24), 24),
            min_child_samples=(_count(1, 200), 20),
            min_child_weight=(_log(1e-3, 50), 1e-3),
            subsample=_SHARE,
            colsample_bytree=_SHARE,
            min_split_gain=(_log(1e-3, 20), 1e-3),
            reg_alpha=_PENALTY,
            reg_lambda=_PENALTY,
        ),
        most_rows=1500,
        fixed={"n_jobs": 1, "random_state": 0, "verbose": -1, "subsample_freq": 1},
        trees="n_estimators",
    ),
    "hist_gradient_boosting": Library(
        "sklearn.ensemble",
        ("HistGradientBoostingClassifier", "HistGradientBoostingRegressor"),
        *_with_defaults(
            max_iter=(_count(10, 500), 100),
            learning_rate=(_log(1e-3, 1), 0.1),
            max_leaf_nodes=(_count(2, 128), 31),
            max_depth=(_count(1, 24), 24),
            min_samples_leaf=(_count(1, 200), 20),
            l2_regularization=_PENALTY,
            max_features=(Float(0.1, 1), 1.0),
        ),
        most_rows=800,
        fixed={"random_state": 0},
        trees="max_iter",
    ),
    "random_forest": Library(
        "sklearn.ensemble",
        ("RandomForestClassifier", "RandomForestRegressor"),
        *_with_defaults(
            n_estimators=(_count(5, 200), 100),
            max_depth=(_count(1, 32), 32),
            min_samples_split=(_count(2, 64), 2),
            min_samples_leaf=(_count(1, 64), 1),
            max_features=(_log(0.05, 1), 0.5),  # between a classifier's default and a regressor's
            max_samples=(Float(0.1, 1), 1.0),
            bootstrap=(Choice([True, False]), True),
        ),
        most_rows=600,
        fixed={"random_state": 0},
        trees="n_estimators",
    ),
    "mlp": Library(
        "sklearn.neural_network",
        ("MLPClassifier", "MLPRegressor"),
        *_with_defaults(
            hidden_layer_sizes=(_count(4, 256), 100),
            alpha=(_log(1e-5, 10), 1e-4),
            learning_rate_init=(_log(3e-5, 0.3), 1e-3),
            batch_size=(_count(32, 256), 200),
            activation=(Choice(["relu", "tanh", "logistic"]), "relu"),
            solver=(Choice(["adam", "sgd", "lbfgs"]), "adam"),
        ),
        most_rows=400,
        fixed={"random_state": 0},
    ),
}


def losses(
    library: Library, params: Params, data: Split, trees: Sequence[int] = ()
) -> list[Params]:
    """Each metric of one fit, as a loss; with `trees`, of its first so many trees in turn."""
    kind = getattr(importlib.import_module(library.module), library.classes[data.is_regression])
    given = library.fixed | params
    if not data.is_regression:
        given.pop("epsilon", None)
    if not given.get("bootstrap", True):
        given.pop("max_samples", None)
    data = data if library.trees else _standardised(data)
    with warnings.catch_warnings(action="ignore"):
        try:
            fitted = kind(**given).fit(data.x, data.y)
        except ValueError as error:
            if "non-finite" not in str(error) and "not finite" not in str(error):
                raise
            return [{}]  # it diverged
        predictions = _staged(fitted, data, trees) if trees else [_predict(fitted, data)]
        return [_metrics(each, data) for each in predictions]


def _standardised(data: Split) -> Split:
    def both(fit: Floats, test: Floats) -> list[Floats]:
        spread = np.where(fit.std(axis=0) > 0, fit.std(axis=0), 1)
        return [(rows - fit.mean(axis=0)) / spread for rows in (fit, test)]

    x, test_x = both(data.x, data.test_x)
    y, test_y = both(data.y, data.test_y) if data.is_regression else (data.y, data.test_y)
    return Split(x, y, test_x, test_y, data.is_regression)


def _predict(fitted: Any, data: Split, **options: Any) -> Floats:
    return (fitted.predict if data.is_regression else fitted.predict_proba)(data.test_x, **options)


def _staged(fitted: Any, data: Split, trees: Sequence[int]) -> Iterator[Floats]:
    if hasattr(fitted, "get_booster"):
        yield from (_predict(fitted, data, iteration_range=(0, count)) for count in trees)
    elif hasattr(fitted, "booster_"):
        yield from (_predict(fitted, data, num_iteration=count) for count in trees)
    elif hasattr(fitted, "estimators_"):
        each = [_predict(tree, data) for tree in fitted.estimators_]
        yield from (np.mean(each[:count], axis=0) for count in trees)
    else:
        stages = fitted.staged_predict if data.is_regression else fitted.staged_predict_proba
        each = list(stages(data.test_x))
        yield from (each[count - 1] for count in trees)


def _metrics(predicted: Floats, data: Split) -> Params:
    from sklearn.metrics import roc_auc_score

    if not np.isfinite(predicted).all():
        return {}
    if data.is_regression:
        return {"rmse": float(np.sqrt(np.mean((predicted - data.test_y) ** 2)))}
    truth = np.eye(predicted.shape[1])[data.test_y]
    return {
        "brier": float(np.mean((predicted - truth) ** 2)),
        "log_loss": float(-np.log(predicted[truth > 0].clip(1e-7)).mean()),
        "auc": float(1 - roc_auc_score(truth[:, 1:].squeeze(), predicted[:, 1:].squeeze())),
    }
