"""Planned surveys, against a plain calculation on pyccl."""

import numpy as np
import pytest
from cobaya.log import LoggedError
from scipy.integrate import quad
from scipy.stats import norm

from cosmogain.models.build import build_model
from cosmogain.probes import Euclid
from cosmogain.probes.shear.survey_sources import survey_sources

COSMOLOGY = {"H0": 67.0, "ombh2": 0.0224, "omch2": 0.12, "sigma8": 0.81, "ns": 0.96, "mnu": 0.0}
SURVEY = {"area": 5000, "density": 12, "shape_noise": 0.28, "nz": {"z0": 0.5, "z_max": 3}, "photo_z": 0.04}
SMALL = SURVEY | {"bins": [0.2, 0.6, 1.0, 2.0], "ell": [30, 1500], "ell_bins": 6, "feedback": False}


def model_of(options, theory="Fast", kind="ShearSurvey", **params):
    likelihood = {"survey": {"class": f"cosmogain.probes.{kind}", **options}}
    theories = {f"cosmogain.theory.{theory}": {}}
    return build_model({"likelihood": likelihood, "theory": theories, "params": COSMOLOGY | params})


def test_spectra_and_covariance_are_those_of_a_plain_calculation_on_pyccl():
    ccl = pytest.importorskip("pyccl")
    truth = COSMOLOGY | {"survey_A_IA": 0.8, "survey_eta_IA": 1.0}
    data = model_of(SMALL | {"mock": truth}).likelihood["survey"].data

    cosmology = ccl.Cosmology(Omega_c=0.12 / 0.67**2, Omega_b=0.0224 / 0.67**2, h=0.67, sigma8=0.81, n_s=0.96)
    z, bins = np.linspace(0, 3, 600), SMALL["bins"]
    whole = z**2 * np.exp(-((z / 0.5) ** 1.5))
    each = whole * np.diff(norm.cdf(np.array(bins)[:, None], z, 0.04 * (1 + z)), axis=0)
    tracers = [ccl.WeakLensingTracer(cosmology, dndz=(z, n), ia_bias=(z, 0.8 * (1 + z) / 1.62)) for n in each]
    edges = np.geomspace(30, 1500, 7)
    ell = np.sqrt(edges[1:] * edges[:-1])
    signal = np.array([[ccl.angular_cl(cosmology, a, b, ell) for a in tracers] for b in tracers])
    per_steradian = 12 * 3437.747**2 * np.sum(each, axis=1) / np.sum(each)
    observed = signal + np.diag(0.28**2 / per_steradian)[..., None]
    rows = [(i, j, band) for i in range(3) for j in range(i, 3) for band in range(6)]
    covariance = np.zeros((36, 36))
    for row, (i, j, band) in enumerate(rows):
        modes = 5000 / 41_253 * quad(lambda x: 2 * x + 1, edges[band], edges[band + 1])[0]
        for column, (k, m, other) in enumerate(rows):
            c = observed[..., band]
            covariance[row, column] = (band == other) * (c[i, k] * c[j, m] + c[i, m] * c[j, k]) / modes

    assert data.values == pytest.approx([signal[row] for row in rows], rel=0.01)
    assert data.covariance == pytest.approx(covariance, rel=0.02, abs=0)


def test_euclids_published_edges_split_its_distribution_equally():
    options = {"nz": Euclid.nz, "photo_z": 0, "outliers": None}
    assert survey_sources(options | {"bins": Euclid.bins})[1] == pytest.approx(0.1, abs=0.004)
    sources = survey_sources(options | {"bins": 10})[0]
    assert [each.quantile(0.9999) for each in sources] == pytest.approx(Euclid.bins[1:], rel=0.01)


@pytest.mark.parametrize(("kind", "bins"), [("Euclid", 10), ("LSST", 5)])
def test_a_survey_is_a_likelihood_that_peaks_at_its_mock_data(kind, bins):
    model = model_of({"mock": COSMOLOGY, "ell_bins": 4}, kind=kind)
    names = list(model.parameterization.sampled_params())
    centre = {name: prior.median() for name, prior in zip(names, model.prior.pdf, strict=True)}
    assert len(names) == 3 + 2 * bins
    assert model.loglike(centre, return_derived=False) == pytest.approx(0, abs=1e-6)
    assert model.loglike(centre | {f"{kind}_A_IA": 1.5}, return_derived=False) < -20
    assert f"{bins} bins at a mean z of 0.3" in (said := model.likelihood["survey"].approximation)
    assert "leaves out super-sample" in said


def test_noise_has_the_covariance_and_points_can_be_left_out():
    options = SMALL | {"mock": COSMOLOGY, "mock_seed": 1, "ell_bins": 40, "alignments": "none"}
    model = model_of(options | {"leave_out": [1, 2]})
    assert -2 * model.loglike({}, return_derived=False) == pytest.approx(238, abs=4 * np.sqrt(2 * 238))
    assert model.likelihood["survey"].data_points().values.size == 238


def test_a_file_of_the_whole_distribution_or_of_each_bin(tmp_path):
    options = {"nz": SURVEY["nz"], "bins": 3, "photo_z": 0.04, "outliers": {"fraction": 0.1, "offset": 0.2}}
    sources, shares = survey_sources(options)
    z = (sources[0].edges[1:] + sources[0].edges[:-1])[::10] / 2
    np.savetxt(tmp_path / "whole.txt", np.c_[z, z**2 * np.exp(-((z / 0.5) ** 1.5))])
    np.savetxt(tmp_path / "bins.txt", np.column_stack([z, *(each.counts[::10] for each in sources)]))
    for name in ("whole.txt", "bins.txt"):
        read, read_shares = survey_sources(options | {"nz": str(tmp_path / name)})
        assert [each.mean for each in read] == pytest.approx([each.mean for each in sources], abs=0.002)
        assert read_shares == pytest.approx(shares, abs=0.002)


@pytest.mark.parametrize("columns", ["low high n", "low middle high n", "n middle"])
def test_a_column_of_redshifts_is_not_taken_for_a_bin(tmp_path, columns):
    z = np.linspace(0.05, 3, 40)
    table = {"low": z - 0.04, "middle": z, "high": z + 0.04, "n": z**2 * np.exp(-3 * z)}
    np.savetxt(tmp_path / "nz.txt", np.column_stack([table[name] for name in columns.split()]))
    with pytest.raises(LoggedError, match=r"Column 2 of .* only rises"):
        model_of(SMALL | {"nz": str(tmp_path / "nz.txt")})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"area": None}, "`area` must be a number"),
        ({"area": 1e5}, "`area` must be a number"),
        ({"area": 4.57}, "no multipoles below 85.*Is it in deg²"),
        ({"nz": {"z0": 0.11, "alpha": 0.68, "beta": 2}}, "mean redshift of 0.09.*LSST's"),
        ({"nz": None}, "`nz` must be a file"),
        ({"nz": {"zo": 0.5}}, "Unknown key of `nz` 'zo'"),
        ({"bins": [1, 0.5]}, "rising edges"),
        ({"bins": [5, 6]}, "no galaxies in bin 1"),
        ({"bins": 30, "ell_bins": 50}, "the limit is 6,000"),
        ({"ell": [100, 50]}, "`ell` must be a number from 101"),
        ({"mock": False}, "only mock data"),
        ({"shifts": 3}, "`shifts` must be a number"),
    ],
)
def test_bad_options(change, message):
    with pytest.raises(LoggedError, match=message):
        model_of(SMALL | change)
