"""The other ways in which each library's users write its parameters and their values."""

from typing import Any, NamedTuple


class Vocabulary(NamedTuple):
    """What a pretrained model is told beside its history. See `LearnedModel`."""

    prefix: str  # people who tune several libraries at once write `rf_max_depth`
    aliases: dict[str, str]  # for a parameter, its other names
    synonyms: dict[str, dict[Any, Any]]
    open_ended: tuple[str, ...]  # the only ones that may get better beyond their ranges
    defaults: dict[str, Any]  # those that the library writes otherwise than the learned space does


VOCABULARIES = {
    "xgboost": Vocabulary(
        "xgb",
        aliases={
            "n_estimators": "num_boost_round num_round nrounds",
            "learning_rate": "eta lr",
            "gamma": "min_split_loss",
            "reg_alpha": "alpha",
            "reg_lambda": "lambda",
        },
        synonyms={"max_depth": {0: 20, None: 6}},
        open_ended=("n_estimators",),
        defaults={"gamma": 0, "reg_alpha": 0},
    ),
    "lightgbm": Vocabulary(
        "lgb",
        aliases={
            "n_estimators": "num_iterations num_iteration n_iter num_tree num_trees num_round "
            "num_rounds nrounds num_boost_round max_iter",
            "learning_rate": "shrinkage_rate eta lr",
            "num_leaves": "num_leaf max_leaves max_leaf max_leaf_nodes",
            "min_child_samples": "min_data_in_leaf min_data_per_leaf min_data min_samples_leaf",
            "min_child_weight": "min_sum_hessian_in_leaf min_sum_hessian_per_leaf "
            "min_sum_hessian min_hessian",
            "subsample": "bagging_fraction sub_row bagging",
            "colsample_bytree": "feature_fraction sub_feature",
            "min_split_gain": "min_gain_to_split",
            "reg_alpha": "lambda_l1 l1_regularization",
            "reg_lambda": "lambda_l2 lambda l2_regularization",
        },
        synonyms={"max_depth": {-1: 24, 0: 24, None: 24}},
        open_ended=("n_estimators",),
        defaults={"max_depth": -1, "min_split_gain": 0, "reg_alpha": 0, "reg_lambda": 0},
    ),
    "hist_gradient_boosting": Vocabulary(
        "hgb",
        aliases={"learning_rate": "lr"},
        synonyms={"max_depth": {None: 24}, "max_leaf_nodes": {None: 128}},
        open_ended=("max_iter",),
        defaults={"max_depth": None, "l2_regularization": 0},
    ),
    "random_forest": Vocabulary(
        "rf",
        aliases={},
        synonyms={
            "max_depth": {None: 32},
            "max_features": {"sqrt": 0.28, "log2": 0.24, None: 1.0},  # of a dozen features
            "max_samples": {None: 1.0},
        },
        open_ended=("max_features",),  # beyond 1 it is a count of features
        defaults={"max_depth": None, "max_samples": None},
    ),
    "mlp": Vocabulary(
        "mlp",
        aliases={"learning_rate_init": "lr"},
        synonyms={"batch_size": {"auto": 200}},
        open_ended=("hidden_layer_sizes",),
        defaults={"hidden_layer_sizes": (100,), "batch_size": "auto"},
    ),
}
