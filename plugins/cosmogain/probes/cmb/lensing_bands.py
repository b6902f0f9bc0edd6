"""Band powers of the reconstructed lensing potential, from Planck, ACT and SPT-3G."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.points import PointLabels
from cosmogain.probes.cmb.band_powers import BandPowerData, BandPowers, Spectra, Windows, per_band, to_cl

PLANCK_LMAX, ACT_LMAX, SPT_LMAX = 2500, 2999, 3101
PLANCK_STEMS = {
    "planck_pr4": "planck_pr4_lensing/pp_consext8_npipe_smicaed_TiPi_jTP_pre30T_kfilt_rdn0cov_PS1",
    "planck2018": "planck2018_lensing/smicadx12_Dec5_ftl_mv2_ndclpp_p_teb_consext8",
}
# With the CMB spectra marginalised, and with them known.
_COVARIANCES = {
    "act_dr6": ("covmat_act_cmbmarg", "covmat_act"),
    "act_planck": ("covmat_actplanck_cmbmarg", "covmat_actplanck"),
    "act_planck_spt": (
        "covmat_actplanckspt3g_analytic_offdiagonal",
        "covmat_actplanckspt3g_analytic_offdiagonal_no_cmbmarg",
    ),
}
_PLANCK_COLUMNS = ("tt", "ee", "te", "pp")
_ACT_BINS, _ACT_BASELINE = 18, slice(2, 12)  # 40 ≤ L ≤ 763
_ACT_SIMULATIONS, _PLANCK_SIMULATIONS = 792, 400
_KAPPA = np.pi / 2  # C_L^κκ over PP


class Response(NamedTuple):
    """Band powers that are linear in the spectra: Σ_X `weights`[X] D^X − `fiducial`."""

    weights: dict[str, Array]
    fiducial: Array


class LensingBands(BandPowers):
    """Gaussian band powers of the potential.

    The estimator's normalisation depends on the CMB spectra, and its N1 bias on those and on the potential.
    `response` holds these to first order about a fiducial model, together with the binning.
    """

    def __init__(self, response: Response, data: BandPowerData, labels: PointLabels) -> None:
        weights, self._fiducial = response
        cmb = {name: matrix for name, matrix in weights.items() if name != "pp"}
        self._potential, self.cmb = Windows({"pp": weights["pp"]}), Windows(cmb) if cmb else None
        self.lmax = self._potential.lmax | (self.cmb.lmax if self.cmb else {})
        self.data, self._labels = data, labels

    def labels(self) -> PointLabels:
        """All are shown as 10⁷ [L(L+1)]² C_L^φφ / 2π."""
        return self._labels

    def from_potential(self, spectra: Spectra) -> Array:
        """The band powers, but for the term that is linear in the CMB spectra."""
        return self._potential(spectra) - self._fiducial

    def predict(self, spectra: Spectra, *calibrations: float | Array) -> Array:
        """A calibration, if there is one, divides the CMB spectra by its square. The potential has none."""
        bands = self.from_potential(spectra)
        if self.cmb is None:
            return bands
        return bands + self.cmb(spectra) / per_band(calibrations[0] if calibrations else 1.0) ** 2


def planck_lensing(stem: Path, *, primary_cmb: bool, lmax: int = PLANCK_LMAX) -> LensingBands:
    """From the files whose names begin with `stem`. Without the primary CMB, its spectra are marginalised."""
    ell, values = np.loadtxt(f"{stem}_bandpowers.dat", usecols=(3, 4)).T
    variant = f"{stem}" if primary_cmb else f"{stem}_CMBmarged"
    response = _planck_correction(variant, _PLANCK_COLUMNS if primary_cmb else ("pp",), lmax)
    response.weights["pp"] += _read_windows(_planck_files(f"{stem}_window", values.size), lmax)[0]
    covariance = f"{variant}_cov.dat"
    data = BandPowerData(values, np.loadtxt(covariance), source=covariance)
    return LensingBands(response, data, PointLabels("φφ", ell.round(), "L", scale=1e7))


def _planck_correction(stem: str, columns: tuple[str, ...], lmax: int) -> Response:
    fiducial = np.loadtxt(f"{stem}_lensing_fiducial_correction.dat", usecols=1)
    weights = _read_windows(_planck_files(f"{stem}_lens_delta_window", fiducial.size), lmax)
    return Response(dict(zip(columns, weights, strict=True)), fiducial)


def _planck_files(folder: str, bands: int) -> list[Path]:
    return [Path(folder, f"window{band + 1}.dat") for band in range(bands)]


def _read_windows(files: list[Path], lmax: int) -> Array:
    """One file for each band, with a column of multipoles first. The axes are column, band and ℓ from 0."""
    tables = [np.loadtxt(file) for file in files]
    weights = np.zeros((tables[0].shape[1] - 1, len(tables), lmax + 1))
    for band, table in enumerate(tables):
        rows = table[table[:, 0] <= lmax]
        weights[:, band, rows[:, 0].astype(int)] = rows[:, 1:].T
    return weights


def act_lensing(folder: Path, dataset: str, *, primary_cmb: bool) -> LensingBands:
    """C_L^κκ of `act_dr6`, `act_planck` or `act_planck_spt`, from the data sets in `folder`.

    Without the primary CMB, the covariance has its spectra marginalised and there are no corrections. The
    covariance is divided by (N − p − 2) / (N − 1), for p bands and N simulations (Hartlap et al. 2007).
    """
    joint = folder / "act_planck_spt_lensing"
    binning = np.loadtxt(joint / "binning_matrix_act.txt")[_ACT_BASELINE]
    values = [np.loadtxt(joint / "clkk_bandpowers_act.txt")[_ACT_BASELINE]]
    parts = [_binned(binning, _act_correction(folder / "act_dr6_lensing", binning) if primary_cmb else None)]
    binnings = {"φφ ACT": binning}
    if dataset != "act_dr6":
        values.append(np.loadtxt(joint / "clkk_bandpowers_planck.txt"))
        correction = _pr4_correction(folder) if primary_cmb else None
        binnings["φφ Planck"] = np.loadtxt(joint / "binning_matrix_planck.txt")
        parts.append(_binned(binnings["φφ Planck"], correction))
    if dataset == "act_planck_spt":
        with np.load(joint / "muse_likelihood.npz") as spt:
            values.append(spt["d_kk"])
            binnings["φφ SPT-3G"] = np.pad(spt["bpwf"], ((0, 0), (1, 0)))[:, : SPT_LMAX + 1]
            parts.append(_binned(binnings["φφ SPT-3G"], None))
    source = joint / f"{_COVARIANCES[dataset][primary_cmb]}.txt"
    covariance = np.loadtxt(source)
    kept = np.r_[_ACT_BASELINE, _ACT_BINS : len(covariance)]
    simulations = _ACT_SIMULATIONS if dataset == "act_dr6" else _PLANCK_SIMULATIONS
    covariance = covariance[np.ix_(kept, kept)] * (simulations - 1) / (simulations - kept.size - 2)
    data = BandPowerData(np.concatenate(values), covariance, source=source)
    names = [name for name, rows in binnings.items() for _ in rows]
    ell = [round(row**2 @ np.arange(row.size) / (row @ row)) for rows in binnings.values() for row in rows]
    return LensingBands(_stacked(parts), data, PointLabels(names, ell, "L", scale=1e7 / _KAPPA))


def _binned(binning: Array, correction: Response | None) -> Response:
    weights, fiducial = correction or Response({}, np.zeros(len(binning)))
    return Response(weights | {"pp": _KAPPA * binning + weights.get("pp", 0)}, fiducial)


def _act_correction(folder: Path, binning: Array) -> Response:
    """The N1 bias, and the normalisation −2 Σ_L W_bL (C_L^κκ / A_L) Σ_ℓ (∂A_L/∂C_ℓ) C_ℓ.

    See Qu et al. (2024), Appendix B. The rows and columns of the files start at multipole 2.
    """
    import fitsio

    files = [folder / f"lens_delta_windows_phicmb/window_{band}.txt" for band in range(len(binning))]
    *cmb, kappa = _read_windows(files, ACT_LMAX)
    weights: dict[str, Array] = dict(zip(("tt", "te", "ee", "bb"), cmb, strict=True)) | {"pp": _KAPPA * kappa}
    binned = np.flatnonzero(binning.any(axis=0))
    rows = slice(binned[0] - 2, binned[-1] - 1)
    ratio = np.loadtxt(folder / "fiducial_Cl_kk.txt")[rows] / np.loadtxt(folder / "fAL.txt")[rows]
    for name in ("tt", "te", "ee"):  # that of BB is zero
        with fitsio.FITS(folder / f"dAL_dC_{name.upper()}.fits") as file:
            derivative = file[-1][rows, : ACT_LMAX - 1]
        weights[name][:, 2:] -= 2 * (binning[:, 2:][:, rows] * ratio) @ derivative * to_cl(ACT_LMAX)[2:]
    fiducials = (np.loadtxt(folder / f"{prefix}fiducial_correction.txt") for prefix in ("", "norm_corr_"))
    return Response(weights, np.sum([*fiducials], axis=0))


def _pr4_correction(folder: Path) -> Response:
    """PR4's own windows, in κκ. As in ACT's joint likelihood, it is zero in ACT's fiducial model."""
    weights, _ = _planck_correction(str(folder / PLANCK_STEMS["planck_pr4"]), _PLANCK_COLUMNS, ACT_LMAX)
    weights = {name: _KAPPA * matrix for name, matrix in weights.items()}
    table = np.loadtxt(folder / "act_dr6_lensing/ACT_DR6_Lens_and_CMB_test_spec.txt")
    _, tt, te, ee, _, _, kappa = np.pad(table, ((2, 0), (0, 0))).T
    return Response(weights, Windows(weights)({"tt": tt, "te": te, "ee": ee, "pp": kappa / _KAPPA}))


def _stacked(parts: list[Response]) -> Response:
    def rows(weights: Mapping[str, Array], name: str) -> Array:
        matrix = weights.get(name, np.zeros((len(weights["pp"]), 1)))
        return np.pad(matrix, ((0, 0), (0, SPT_LMAX + 1 - matrix.shape[1])))

    names = dict.fromkeys(name for part in parts for name in part.weights)
    weights = {name: np.vstack([rows(part.weights, name) for part in parts]) for name in names}
    return Response(weights, np.concatenate([part.fiducial for part in parts]))
