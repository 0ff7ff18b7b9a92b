"""A run compiles little."""

import numpy as np

from bayeszoo import bo, models


def test_a_run_compiles_once_for_each_size(compilations, monkeypatch, tmp_path):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    space = {"a": bo.Float(0, 1), "b": bo.Float(0, 1)}

    def run(study, budget):
        with compilations() as seen:
            study.optimize(lambda p: np.sin(9 * p["a"]) + np.cos(7 * p["b"]), budget)
        return sorted(seen)

    def new_study(seed):  # a model that no other test has compiled
        return bo.Study(space, model=models.AdditiveGP(prior="uniform"), seed=seed)

    study = new_study(0)
    assert 0 < len(run(study, 8)) <= 8
    assert run(study, 57) == []
    at_65_rows = run(study, 1)  # the density, its gradient, conditioning and prediction
    assert len(at_65_rows) == 4, at_65_rows
    assert run(study, 3) == []
    assert run(new_study(1), 10) == []  # equal models share their code
