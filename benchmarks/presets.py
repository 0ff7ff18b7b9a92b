"""The best settings that the BaNNER paper found for each benchmark: its supplement's Table 4."""

from typing import Any

_COLUMNS = ("forrester", "quadratic", "branin", "hartmann3", "hartmann6", "glmnet", "ranger")
_EXP, _POLY = "exponential", "polynomial"
_ROWS: dict[str, tuple[Any, ...]] = {
    "schedule": (_EXP, _POLY, _EXP, _POLY, _POLY, _POLY, _POLY),
    "exponent": (2.0, 4.13, None, 0.139, 1.64, 0.294, 4.19),
    "learning_rate": (0.00246, 0.00205, 0.000715, 5.37e-6, 0.000375, 0.000121, 0.000909),
    "final_ratio": (0.000862, 0.525, 0.13, 0.501, 0.0148, 0.000277, 0.00123),
    "latent_dim": (4, 10, 10, 16, 16, 15, 14),
    "embedding_init": ("zeros", "zeros", "zeros", "zeros", "zeros", "prior", "zeros"),
    "embedding_noise": (5.94e-5, 0.000811, 0.00336, 0.0402, 0.122, 0.017, 0.328),
    # The table's Lambda_R is read as 1 / lambda, which is our reconstruction.
    "regulariser": tuple(1 / r for r in (2.46e3, 3.27e2, 6.31e4, 6.28e4, 8.09e4, 1.53e4, 1.39e4)),
    "width": (152, 18, 123, 47, 124, 142, 21),
    "depth": (2, 1, 2, 3, 1, 1, 1),
    "num_features": (29, 61, 58, 42, 14, 50, 51),
    "activation": ("sigmoid", "tanh", "relu", "relu", "relu", "relu", "rbf"),
    "step_size": (0.00109, 0.00324, 0.00135, 0.00156, 0.00104, 0.00375, 0.00122),
    "num_leapfrog": (10, 24, 1, 1, 9, 2, 23),
    "target_accept_prob": (0.487, 0.582, 0.668, 0.611, 0.525, 0.663, 0.565),
}

# Keyword arguments of `inference.TrainingSettings`. The paper's model has a head and no residual.
PRESETS: dict[str, dict[str, Any]] = {
    name: {field: row[column] for field, row in _ROWS.items() if row[column] is not None}
    | {"head": True, "residual": False, "blur": 0.0, "focus": 0.0}
    for column, name in enumerate(_COLUMNS)
}
