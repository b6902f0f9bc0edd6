"""COSEBIs and mass-dependent alignments, against a plain calculation on pyccl."""

import fitsio
import numpy as np
import pyccl
import pytest
from cobaya.log import LoggedError
from probes.shear.shear_files import survey
from probes.shear.test_shear import COSMOLOGY, ccl_cosmology
from probes.structure import model_of, random_covariance
from scipy.integrate import simpson
from scipy.interpolate import CubicSpline
from scipy.special import j0

from cosmogain.probes import KiDSLegacy
from cosmogain.probes.base import Probe
from cosmogain.probes.shear.hankel import cosebi_filters

ARCMINUTE = np.pi / 10800
RED = np.array([0.158, 0.198, 0.206, 0.258, 0.207, 0.026])
SHIFTS = [0.0258, -0.0135, 0.0015, -0.0082, 0.0114, 0.0543]
ALIGNMENTS = [5.74, 0.44, 11.692, 12.458, 12.763, 12.934, 13.084, 13.217]


@pytest.fixture
def made_up(tmp_path, monkeypatch):
    """Files in the layout of KiDS-Legacy's, with the rows shuffled."""
    rng, data, folder = np.random.default_rng(1), survey(bins=6), tmp_path / "kids_legacy"
    folder.mkdir()
    pairs = zip(*np.triu_indices(6), strict=True)
    first, second, mode = rng.permutation([(i + 1, j + 1, n + 1) for i, j in pairs for n in range(6)]).T
    with fitsio.FITS(str(tmp_path / KiDSLegacy.file), "rw") as file:
        table = {"BIN1": first, "BIN2": second, "ANGBIN": mode, "VALUE": rng.normal(0, 1e-10, 126)}
        file.write(table, extname="En", header={"KERNEL_1": "NZ_SOURCE"})
        counts = {f"BIN{number}": each for number, each in enumerate(data.counts, 1)}
        file.write({"Z_MID": data.z, **counts}, extname="NZ_SOURCE")
        covariance = random_covariance(np.full(126, 1e-10), rng)
        file.write(covariance, extname="COVMAT", header={"NAME_0": "En", "STRT_0": 0})
    np.savetxt(folder / "Nz_covariance.txt", random_covariance(np.full(6, 0.01), rng))
    np.savetxt(folder / "massdep_cov.txt", random_covariance(np.r_[0.3, 0.03, [0.3] * 6], rng))
    monkeypatch.setattr(Probe, "data_folder", lambda self, name: folder)
    return tmp_path


def windows(ell):
    """W_n(ℓ), by brute force."""
    nodes, _, filters = cosebi_filters(6, 2, 300)
    theta = np.linspace(2, 300, 6001)
    weights = np.r_[1, np.tile([4, 2], 3000)[:-1], 1] * (theta[1] - theta[0]) / 3
    filters = CubicSpline(np.log(nodes), filters, axis=1)(np.log(theta)) * theta * weights * ARCMINUTE**2
    return filters @ j0(np.outer(theta * ARCMINUTE, ell))


def test_the_filters_are_kidss(real_data):
    theta, _, filters = cosebi_filters(6, 2, 300)
    norms = np.loadtxt(real_data / "kids_legacy/Normalization_2.00-300.00.table")[:, 1]
    lines = (real_data / "kids_legacy/Root_2.00-300.00.table").read_text().splitlines()
    for ours, norm, line in zip(filters, norms, lines, strict=False):
        roots = np.array(line.split()[1:], float)
        assert ours == pytest.approx(norm * np.prod(np.log(theta / 2)[:, None] - roots, axis=1), abs=1e-8)
    assert windows([1.0])[0, 0] == pytest.approx(3.02e-11, rel=2e-3, abs=0)


@pytest.mark.parametrize(("low", "high"), [(2, 300), (0.5, 300), (1, 20)])
def test_the_filters_are_orthonormal_and_blind_to_ambiguous_modes(low, high):
    theta, steps, filters = cosebi_filters(6, low, high)
    assert (filters * steps) @ filters.T / (high - low) == pytest.approx(np.eye(6), abs=1e-10)
    for power in (1, 3):
        assert filters @ (steps * (theta / high) ** power) == pytest.approx(np.zeros(6), abs=1e-9)


@pytest.mark.parametrize("files", ["made_up", "real_data"])
def test_agrees_with_pyccl(files, request):
    folder, scores = request.getfixturevalue(files), np.cos(2.0 * np.arange(14)).tolist()
    names = [f"IA_u{n}" for n in range(1, 9)] + [f"dz_u{n}" for n in range(1, 7)]
    nuisance = {f"KiDSLegacy_{name}": score for name, score in zip(names, scores, strict=True)}
    model = model_of({"KiDSLegacy": {}}, COSMOLOGY | nuisance | {"HMCode_logT_AGN": 8.1})
    model.loglike({})
    probe = model.likelihood["KiDSLegacy"]

    def drawn(means, file, scores):
        return means + np.linalg.cholesky(np.loadtxt(folder / "kids_legacy" / file)) @ scores

    amplitude, slope, *log_mass = drawn(ALIGNMENTS, "massdep_cov.txt", scores[:8])
    amplitudes = amplitude * RED * (10 ** np.array(log_mass) / 10**13.5) ** slope
    cosmology = ccl_cosmology(COSMOLOGY, halofit_version="mead2020_feedback", HMCode_logT_AGN=8.1)
    rows, table = (fitsio.read(folder / KiDSLegacy.file, name) for name in ("En", "NZ_SOURCE"))
    z, tracers = np.linspace(0, min(table["Z_MID"][-1], 5), 1000), []
    for number, shift in enumerate(drawn(SHIFTS, "Nz_covariance.txt", scores[8:])):
        density = CubicSpline(
            np.r_[0, table["Z_MID"]], np.r_[0, table[f"BIN{number + 1}"]], extrapolate=False
        )
        dndz, alignment = np.nan_to_num(density(z - shift)), np.full(z.size, amplitudes[number])
        tracers.append(pyccl.WeakLensingTracer(cosmology, dndz=(z, dndz), ia_bias=(z, alignment)))
    coarse, ell = np.geomspace(2, 4e4, 120), np.r_[2:1000:2.0, 1000:40_000:8.0]
    kernel, expected = windows(ell) * ell / (2 * np.pi), np.zeros(126)
    for i, j in zip(*np.triu_indices(6), strict=True):
        spectrum = pyccl.angular_cl(
            cosmology, tracers[i], tracers[j], coarse, limber_integration_method="spline"
        )
        modes = simpson(kernel * CubicSpline(np.log(coarse), spectrum * coarse)(np.log(ell)) / ell, x=ell)
        here = (rows["BIN1"] == i + 1) & (rows["BIN2"] == j + 1)
        expected[here] = modes[rows["ANGBIN"][here] - 1]
    theirs = probe.data.residual(expected)
    distance, shift = np.sum((probe.last_residual - theirs) ** 2), np.sum(probe.last_residual**2 - theirs**2)
    signal = np.sum(probe.data.whiten_prediction(expected) ** 2)
    print(f"KiDSLegacy, {files}: ΔE C⁻¹ ΔE = {distance:.4f} of {signal:.0f}; χ² differs by {shift:.3f}")
    assert distance < 0.1 and signal > 100


def test_it_is_refused_beside_kids1000(real_data):
    with pytest.raises(LoggedError, match="would count KiDS twice"):
        model_of({"KiDSLegacy": {}, "KiDS1000": {}})


def test_options(made_up):
    plain = model_of({"KiDSLegacy": {"alignments": "NLA", "feedback": False, "shifts": None}})
    assert list(plain.parameterization.sampled_params()) == ["KiDSLegacy_A_IA"]
    assert model_of({"KiDSLegacy": {}}).prior.d() == 15
    for options, message in [
        ({"cuts": {"xi_plus": 3}}, "use `leave_out`"),
        ({"alignments": "nlam"}, "nla_m"),
    ]:
        with pytest.raises(LoggedError, match=message):
            model_of({"KiDSLegacy": options})
