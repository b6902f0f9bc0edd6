import numpy as np
import pytest
from cobaya.log import LoggedError
from probes.structure import (
    COSMOLOGIES,
    LIGHT,
    PLANCK,
    chi2,
    exact,
    model_of,
    random_covariance,
    save,
    use_data,
)
from scipy.special import logsumexp

from cosmogain.probes.wigglez import log_integral_over_amplitude

# z, H0 D_V, and the GiggleZ polynomial from its highest power down
SLICES = {
    "a": (0.22, 61461.275, [-187.284, 284.321, -175.24, 58.941, -13.7787, 4.619]),
    "b": (0.41, 107069.83, [-37.633, 97.808, -91.8068, 42.9265, -12.6293, 4.63079]),
    "c": (0.60, 146019.237, [-41.2564, 96.664, -89.5578, 42.5681, -12.7287, 4.69659]),
    "d": (0.78, 177416.89, [-132.782, 216.638, -145.832, 53.7172, -13.4747, 4.6849]),
}
K = np.arange(0.005, 1, 0.01)


def write_synthetic(folder, rng):
    save(folder / "wigglez_nov11_kbands.txt", np.arange(0.005, 1.5, 0.01))
    for letter, (z, distance, fit) in SLICES.items():
        k = np.geomspace(1e-4, 15, 300)
        save(
            folder / f"gigglezfiducialmodel_matterpower_{letter}.dat",
            np.c_[k, 2e6 * k / (1 + k / 0.025) ** 2.7],
        )
        windows = np.exp(-np.abs(K[:50, None] - K) / rng.uniform(0.005, 0.02, (7, 1, 1))) / 3
        bands = (windows @ 10 ** np.polyval(fit, K)).ravel() * rng.normal(1, 0.2, 350)
        files = {
            "windows": np.vstack(windows),
            "measurements": np.c_[np.zeros((350, 3)), bands, np.zeros((350, 2))],
            "cov": np.vstack([random_covariance(0.2 * one, rng) for one in bands.reshape(7, 50)]),
        }
        lines = [f"redshift = {z}", f"DV_fid = {distance}"]
        for key, rows in files.items():
            save(folder / f"wigglez_nov11{letter}_{key}.txt", rows, fmt="%.7g")
            lines.append(f"{key}_file = data/wigglez_nov11{letter}_{key}.txt")
        (folder / f"wigglez_nov11{letter}.dataset").write_text("\n".join(lines))


@pytest.fixture(params=["real", "synthetic"])
def folder(request):
    return use_data(request.param, "wigglez", write_synthetic, request)


def plain_chi2(folder, cosmology):
    """χ² at the best b², and −2 ln of a sum over a grid of b²."""
    results, power = exact(cosmology)
    h, squared_bias = results.Params.h, np.arange(0.001, 12, 0.001)
    least = integrated = 0.0
    for letter, (z, fiducial, fit) in SLICES.items():
        transverse = (1 + z) * results.angular_diameter_distance(z)
        a = fiducial / (100 * h * (transverse**2 * LIGHT * z / results.hubble_parameter(z)) ** (1 / 3))
        simulated = np.log(np.loadtxt(folder / f"gigglezfiducialmodel_matterpower_{letter}.dat")).T
        spectrum = power(z, a * K * h) * h**3 / a**3
        spectrum *= 10 ** np.polyval(fit, a * K) / np.exp(np.interp(np.log(a * K), *simulated))
        bands, windows, covariances = (
            np.loadtxt(folder / f"wigglez_nov11{letter}_{key}.txt")
            for key in ("measurements", "windows", "cov")
        )
        on_grid = 0.0
        for region in range(7):
            rows = slice(50 * region + 2, 50 * region + 20)
            residual = np.outer(squared_bias, windows[rows] @ spectrum) - bands[rows, 3]
            on_grid += (residual @ np.linalg.inv(covariances[rows, 2:20]) * residual).sum(axis=1)
        least += on_grid.min()
        integrated -= 2 * logsumexp(-on_grid / 2, b=0.001)
    return least, integrated


@pytest.mark.parametrize("cosmology", COSMOLOGIES)
def test_agrees_with_plain_sums_on_camb(folder, cosmology):
    least, integrated = plain_chi2(folder, cosmology)
    assert chi2("WiggleZ", COSMOLOGIES[cosmology]) == pytest.approx(least, rel=1e-3)
    assert chi2("WiggleZ", COSMOLOGIES[cosmology], bias_prior="b2") == pytest.approx(integrated, rel=1e-3)


def test_chi2_at_planck_is_sensible(real_data):
    assert chi2("WiggleZ") == pytest.approx(500, abs=3 * 1000**0.5)  # 504 bands less four biases


def test_only_the_flat_prior_on_b2_sees_the_linear_amplitude(folder):
    faint, fainter = ({**PLANCK, "As": amplitude} for amplitude in (2e-14, 1e-14))
    assert chi2("WiggleZ", faint) == pytest.approx(chi2("WiggleZ", fainter), abs=1e-6)
    change = chi2("WiggleZ", faint, bias_prior="b2") - chi2("WiggleZ", fainter, bias_prior="b2")
    assert change == pytest.approx(8 * np.log(2))


def test_the_amplitude_is_positive():
    data, shape, grid = np.array([-1.0, 0.5]), np.array([0.8, 0.6]), np.arange(0.0005, 10, 0.001)
    summed = logsumexp(-0.5 * np.square(grid[:, None] * shape - data).sum(axis=1), b=0.001)
    assert log_integral_over_amplitude(data, shape) == pytest.approx(summed - np.log(2 * np.pi) / 2)


def test_other_probes_redshifts_change_nothing(real_data):
    probes = {"WiggleZ": {}, "CFHTLenS": {"dataset": "tomographic"}, "RSD": {}, "PlanckLensing": {}}
    together = -2 * model_of(probes).loglikes({}, return_derived=False)
    assert together == pytest.approx([chi2(name, **options) for name, options in probes.items()], abs=1e-6)


def test_wigglez_is_not_counted_twice(folder):
    with pytest.raises(LoggedError, match="WiggleZ twice"):
        model_of({"WiggleZ": {}, "BAO": {}})


def test_unknown_bias_prior():
    with pytest.raises(LoggedError, match="Choose from: amplitude, b2"):
        chi2("WiggleZ", bias_prior="flat")
