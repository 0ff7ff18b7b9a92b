"""What must work from a bare install, with whichever ArviZ that Python gets."""

import sys

import arviz as az

from bayeszoo import bo, models
from bayeszoo.inference.compiled.variables import Variables

space = {"a": bo.Float(-1, 1), "b": bo.Float(-1, 1)}
study = bo.minimize(lambda p: (p["a"] - 0.3) ** 2 + p["b"] ** 2, space, budget=20, seed=0)
assert study.best.value < 0.01
assert Variables.of(study.model).is_complete  # or every ask would trace it
assert all(bo.pretrained(name).held for name in bo.pretrained())

short = {"num_chains": 2, "num_warmup": 60, "num_samples": 60}
posterior = study.posterior(**short)
assert "lengthscale[a]" in az.summary(posterior, var_names=["lengthscale"]).index
posterior.to_netcdf("posterior.nc")
assert az.from_netcdf("posterior.nc").posterior.sizes["draw"] == 60
assert len(study.compare({"additive": study.model, "gp": models.GP()}, **short)) == 2
print(f"The wheel works on Python {sys.version.split()[0]} with ArviZ {az.__version__}.")
