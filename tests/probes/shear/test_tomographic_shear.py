from itertools import combinations_with_replacement

import numpy as np
import pytest
from cobaya.log import LoggedError
from probes.structure import COSMOLOGIES, LIGHT, chi2, exact, model_of, random_covariance, save, use_data
from scipy import special
from scipy.interpolate import CubicSpline

THETA = np.array([1.73, 3.75, 8.13, 17.6, 37.9])
PAIRS = list(combinations_with_replacement(range(6), 2))


def write_synthetic(folder, rng):
    folder = folder / "CFHTLENS" / "blu_sample"
    z = np.r_[0, np.arange(0.025, 3, 0.05), 3]
    for number in range(1, 7):
        counts = z * np.exp(-(((z - 0.2 * number) / 0.25) ** 2)) * rng.uniform(0.8, 1.2, z.size)
        save(folder / "nofz_blu" / f"nofz_{number}blu.hist", np.c_[z, counts * (z < 3)])
    save(folder / "cfhtlens_xipm_6bin_blu.dat", np.c_[np.tile(THETA, 2), rng.normal(1e-5, 1e-5, (10, 21))])
    save(folder / "covariance_matrix_blu.dat", random_covariance(rng.uniform(1e-5, 2e-5, 210), rng))


@pytest.fixture(params=["real", "synthetic"])
def folder(request):
    return use_data(request.param, "cfhtlens", write_synthetic, request) / "CFHTLENS" / "blu_sample"


def plain_correlations(folder, cosmology):
    """Midpoint sums over 0.005 in z, and over every second multipole."""
    results, power = exact(cosmology)
    z = np.arange(0.0025, 3.5, 0.005)
    distance = (1 + z) * results.angular_diameter_distance(z)
    near, far = np.meshgrid(z, z, indexing="ij")
    between = results.angular_diameter_distance2(near.ravel(), far.ravel()).reshape(near.shape)
    efficiency = np.where(far > near, between / results.angular_diameter_distance(z), 0)
    kernels = []
    for number in range(1, 7):
        centres, counts = np.loadtxt(folder / "nofz_blu" / f"nofz_{number}blu.hist")[1:-1].T
        sources = (np.abs(z[:, None] - centres) < 0.025) @ counts
        poisson = 1.5 * results.Params.omegam * (results.Params.H0 / LIGHT) ** 2
        kernels.append(poisson * (1 + z) * (efficiency @ sources) / sources.sum())
    nodes, ell = np.geomspace(1, 2e5, 200), np.arange(1.0, 2e5, 2)
    along = np.array([power(at, (nodes + 0.5) / d) for at, d in zip(z, distance, strict=True)])
    step = 0.005 * LIGHT / results.hubble_parameter(z)
    spectra = np.array([(kernels[i] * kernels[j] * step) @ along for i, j in PAIRS])
    spectra = np.exp(CubicSpline(np.log(nodes), np.log(spectra), axis=1)(np.log(ell)))
    phase = np.outer(ell, np.radians(THETA / 60))
    damping = np.exp(-((phase / 70) ** 8))
    bessel = np.hstack([special.j0(phase) * damping, special.jv(4, phase) * damping])
    return ((2 * ell * spectra) @ bessel / (2 * np.pi)).ravel()


@pytest.mark.parametrize("cosmology", COSMOLOGIES)
def test_agrees_with_plain_sums_on_camb(folder, cosmology):
    expected = plain_correlations(folder, cosmology)
    rows = np.loadtxt(folder / "cfhtlens_xipm_6bin_blu.dat")
    residual = expected - np.concatenate([rows[:, 1 + pair] for pair in range(21)])
    covariance = np.loadtxt(folder / "covariance_matrix_blu.dat") / 0.873
    for cuts, kept in [
        (None, range(210)),
        ("ultra_conservative", [i for i in range(210) if i % 10 in (3, 4)]),
    ]:
        model = model_of({"CFHTLenS": {"dataset": "tomographic", "cuts": cuts}}, COSMOLOGIES[cosmology])
        plain = residual[kept] @ np.linalg.solve(covariance[np.ix_(kept, kept)], residual[kept])
        assert -2 * model.loglike({}, return_derived=False) == pytest.approx(plain, rel=2e-3)
    probe = model.likelihood["CFHTLenS"]
    assert probe.data.keep.sum() == 42
    assert probe.predict(**probe.current_state["params"]) == pytest.approx(expected, rel=0.01)


def test_chi2_at_planck_is_sensible(real_data):
    assert 170 < chi2("CFHTLenS", dataset="Tomographic") < 290  # 210 points, in some tension with Planck
    assert 20 < chi2("CFHTLenS", dataset="tomographic", cuts="ultra-conservative") < 65  # 42 points


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataset": "tomografic"}, "Did you mean 'tomographic'"),
        ({"cuts": 17}, "'cuts' is 17"),
        ({"dataset": "tomographic", "cuts": {"xi_plus": False, "xi_minus": False}}, "leave no measurement"),
    ],
)
def test_bad_options_stop_the_run(request, options, message):
    use_data("synthetic", "cfhtlens", write_synthetic, request)
    with pytest.raises(LoggedError, match=message):
        chi2("CFHTLenS", **options)
