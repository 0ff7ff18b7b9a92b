"""Chi-square of a cosmology against the power spectrum of the SDSS luminous red galaxies."""

import math

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from bayeszoo import bo
from bayeszoo.bo.space import Floats
from benchmarks.loop import Params

# A flat model of the survey's time, with typical galaxy settings. It is a check on the
# likelihood, for which chi-square should be near the number of bands; no method is told of it.
STANDARD = {
    "baryon_density": 0.0222,
    "cold_density": 0.105,
    "hubble": 73.0,
    "curvature": 0.0,
    "spectral_index": 0.953,
    "running": 0.0,
    "log_amplitude": 3.03,
    "bias": 1.9,
    "q": 30.0,
}
_MAX_WAVENUMBER = 0.4  # 1/Mpc; the windows' faint tails beyond it see an extrapolation


class Cosmology:
    """Galaxy P(k) = bias^2 P_linear(k) (1 + q k^2) / (1 + 1.4 k), seen through each band's window.

    The linear spectrum is CAMB's at redshift 0, with massless neutrinos and low accuracy.

    Args:
        power: The measured bands.
        windows: Their windows.
        profiled: Whether least squares gives bias^2 and bias^2 q, in which P(k) is linear. The
            amplitude then cancels too, which leaves the six parameters of the spectrum's shape.
    """

    def __init__(self, power: pd.DataFrame, windows: pd.DataFrame, profiled: bool) -> None:
        bands = power.set_index("band")
        weights = windows.pivot(index="band", columns="k", values="weight")
        self.power, self.sd = bands["power"].to_numpy(), bands["power_sd"].to_numpy()
        self.k = weights.columns.to_numpy(float)
        self.windows = weights.loc[bands.index].fillna(0.0).to_numpy()
        self.space = {
            "baryon_density": bo.Float(0.01, 0.04),
            "cold_density": bo.Float(0.05, 0.25),
            "hubble": bo.Float(55.0, 90.0),
            "curvature": bo.Float(-0.1, 0.1),
            "spectral_index": bo.Float(0.7, 1.3),
            "running": bo.Float(-0.1, 0.1),
        }
        self.profiled = profiled
        if not profiled:
            self.space["log_amplitude"] = bo.Float(2.5, 3.7)  # ln(1e10 A_s)
            self.space |= {"bias": bo.Float(1.0, 3.0), "q": bo.Float(0.0, 60.0)}

    def __call__(self, params: Params) -> float:
        """Chi-square, or NaN (a failed trial) where CAMB gives up."""
        import camb

        try:
            linear = self._linear_spectrum(STANDARD | params)
        except (camb.CAMBError, camb.CAMBValueError, camb.CAMBFortranError):
            return math.nan
        terms = (linear / (1 + 1.4 * self.k))[:, None] * self.k[:, None] ** [0, 2]
        terms, measured = self.windows @ terms / self.sd[:, None], self.power / self.sd
        if self.profiled:
            return float(nnls(terms, measured)[1] ** 2)
        return float(np.sum((params["bias"] ** 2 * terms @ [1, params["q"]] - measured) ** 2))

    def _linear_spectrum(self, params: Params) -> Floats:
        import camb

        settings = camb.CAMBparams(WantCls=False, Want_CMB=False, DoLensing=False)
        settings.set_cosmology(
            H0=params["hubble"],
            ombh2=params["baryon_density"],
            omch2=params["cold_density"],
            omk=params["curvature"],
            mnu=0.0,
            num_massive_neutrinos=0,
            YHe=0.245,
        )
        settings.InitPower.set_params(
            As=1e-10 * math.exp(params["log_amplitude"]),
            ns=params["spectral_index"],
            nrun=params["running"],
        )
        settings.set_matter_power(redshifts=[0.0], kmax=_MAX_WAVENUMBER, silent=True)
        settings.Transfer.high_precision = False
        settings.Reion.Reionization = False
        spectrum = camb.get_transfer_functions(settings).get_matter_power_interpolator(
            nonlinear=False, extrap_kmax=2 * self.k.max(), silent=True
        )
        exists = self.k > spectrum.kmin  # a closed universe has a longest wave
        return np.concatenate([np.zeros(np.sum(~exists)), spectrum.P(0.0, self.k[exists])])
