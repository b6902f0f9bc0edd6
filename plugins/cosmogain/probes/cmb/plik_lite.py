"""Planck's band powers above ℓ = 30, with the foregrounds marginalised. 2015 and 2018 share one layout."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.io import FortranFile

from cosmogain.common.arrays import Array
from cosmogain.common.errors import unknown
from cosmogain.probes.cmb.band_powers import between, to_cl

LMAX = 2508
CALIBRATION_SIGMA = 0.0025
# As cobaya's own Planck likelihoods have it, since those of one run must agree.
CALIBRATION = {
    "prior": {"dist": "norm", "loc": 1, "scale": CALIBRATION_SIGMA},
    "ref": {"dist": "norm", "loc": 1, "scale": 0.002},
    "proposal": 0.0005,
    "latex": r"y_\mathrm{cal}",
    "renames": "calPlanck",
}
SPECTRA = {"TTTEEE": ("tt", "te", "ee"), "TT": ("tt",)}
_LMIN = 30
_BINS = {"tt": range(215), "te": range(215, 414), "ee": range(414, 613)}


class PlikLite(NamedTuple):
    windows: dict[str, Array]
    """From D_ℓ to the binned C_ℓ of each spectrum."""
    values: Array
    covariance: Array


def chosen_spectra(choice: str, known: Mapping[str, tuple[str, ...]] = SPECTRA) -> tuple[str, ...]:
    """`TTTEEE` can also be written `TT,TE,EE` or `tt te ee`."""
    letters = "".join(filter(str.isalpha, choice)).upper()
    for name, spectra in known.items():
        if name.upper() == letters:
            return spectra
    raise unknown("choice of spectra", choice, known)


def read_plik_lite(folder: Path, version: str, lmax: Mapping[str, int]) -> PlikLite:
    """The bins of each spectrum in `lmax` that end by that multipole. 2015 is `version` v18, and 2018 v22."""
    first, last = (np.loadtxt(folder / name) + _LMIN for name in ("blmin.dat", "blmax.dat"))
    weights = np.pad(np.loadtxt(folder / "bweight.dat"), (_LMIN, 0))[: LMAX + 1] * to_cl(LMAX)
    windows, used = {}, list[int]()
    for name, end in lmax.items():
        # TE and EE have the first of TT's bins.
        count = int(np.count_nonzero(last[: len(_BINS[name])] <= end))
        windows[name] = between(first[:count], last[:count], weights)
        used += _BINS[name][:count]
    values = np.loadtxt(folder / f"cl_cmb_plik_{version}.dat", usecols=1)
    with FortranFile(folder / f"c_matrix_plik_{version}.dat") as file:
        lower = np.tril(file.read_reals().reshape(values.size, -1))
    return PlikLite(windows, values[used], (lower + np.tril(lower, -1).T)[np.ix_(used, used)])
