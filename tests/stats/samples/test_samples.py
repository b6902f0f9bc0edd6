import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import lfilter

from cosmogain.common.errors import InputError
from cosmogain.stats import (
    Samples,
    as_samples,
    autocorrelation_time,
    effective_size,
    gain,
    mean_error,
    r_minus_one,
)
from cosmogain.stats.samples.convergence import thinned


def autoregressive(rng, n, dim, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal((n + 200, dim)), axis=0)[200:]


def test_the_import_is_light():
    code = "import sys, cosmogain.stats; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"cobaya", "matplotlib", "scipy", "pandas", "getdist"} & set(loaded.split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": [[1, np.nan]], "names": ["a", "b"]}, "b = nan"),
        ({"values": [["one"]]}, "not an array of numbers"),
        ({"values": np.ones((2, 2, 2))}, "shape"),
        ({"values": [1, 2], "weights": [-3, -1]}, "log weights"),
        ({"values": [1, 2], "weights": [1]}, "shape"),
        ({"values": [[1, 2]], "names": ["a", "a"]}, "different"),
        ({"values": [1, 2], "bounds": [[0, 1.5]]}, "outside its bounds"),
        ({"values": [1, 2], "lengths": [3]}, "do not add up"),
    ],
)
def test_bad_samples_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Samples(**options)


def test_moments_are_numpys_and_read_only():
    rng = np.random.default_rng(0)
    values, weights = rng.standard_normal((60_000, 3)), rng.random(60_000)
    samples = Samples(values, weights * 1e300)
    np.testing.assert_allclose(samples.cov, np.cov(values.T, aweights=weights), atol=1e-12)
    with pytest.raises(ValueError, match="read-only"):
        samples.values[0, 0] = 1


def test_autocorrelation_of_a_known_process():
    """One estimate scatters by 10 to 20%, so each test takes the mean of 16."""
    runs = autoregressive(np.random.default_rng(1), 100_000, 16, 0.9).T
    chains = [Samples(values, lengths=[50_000, 50_000]) for values in runs]
    assert np.mean([*map(autocorrelation_time, chains)]) == pytest.approx(19, rel=0.15)
    errors = [mean_error(chain, chain.values[:, 0]) for chain in chains]
    assert np.mean(errors) == pytest.approx(np.sqrt(19 / 100_000), rel=0.075)
    assert effective_size(Samples(runs[0])) == pytest.approx(100_000)


def test_interleaved_walkers_are_seen_to_be_correlated():
    rng = np.random.default_rng(2)
    runs = [as_samples(autoregressive(rng, 2000, 32, 0.9).reshape(-1, 1)) for _ in range(16)]
    assert np.mean([*map(autocorrelation_time, runs)]) == pytest.approx(19, rel=0.3)


def test_r_minus_one_is_getdists():
    getdist = pytest.importorskip("getdist")
    rng = np.random.default_rng(3)
    chains = [autoregressive(rng, 2000, 3, 0.9) + 0.2 * k for k in range(4)]
    expected = getdist.MCSamples(samples=chains, loglikes=[np.zeros(2000)] * 4).getGelmanRubin()
    assert r_minus_one(Samples(np.vstack(chains), lengths=[2000] * 4)) == pytest.approx(expected, rel=0.01)
    assert r_minus_one(Samples(chains[0])) is None


def test_thinning_keeps_the_distribution():
    x = 3 * np.random.default_rng(4).standard_normal(400_000)
    few = thinned(Samples(x, np.exp(x**2 / 18 - x**2 / 2)))
    assert len(few) <= 60_000
    assert few.cov[0, 0] == pytest.approx(1, abs=0.015)


def test_getdist_and_anesthetic_objects_are_matched_by_name():
    getdist, anesthetic = pytest.importorskip("getdist"), pytest.importorskip("anesthetic")
    rng = np.random.default_rng(5)
    old, new, weights = rng.random((3000, 2)), rng.beta(3, 5, (3000, 2)), rng.random(3000)
    expected = gain(Samples(old, weights), Samples(new, weights), estimator="gaussian")
    first = getdist.MCSamples(samples=old, weights=weights, names=["a", "b"], ranges={"a": (0, None)})
    first.addDerived(old.sum(axis=1), "c")
    second = anesthetic.MCMCSamples(new[:, ::-1], columns=["b", "a"], weights=weights, logL=-new[:, 0])
    result = gain(first, second, estimator="gaussian")
    assert result.params == ("a", "b")
    assert result.bits == pytest.approx(expected.bits)
    assert as_samples(first).bounds.tolist() == [[0, np.inf], [-np.inf, np.inf]]
    assert as_samples(first, ["c"]).values[:, 0] == pytest.approx(old.sum(axis=1))
    with pytest.raises(InputError, match="Unknown parameter 'c'"):
        gain(first, second, params=["c"])
