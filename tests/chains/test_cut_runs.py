import numpy as np
import pytest

from cosmogain.chains.comparison import compare


def write(root, rows, least):
    np.savetxt(f"{root}.txt", np.c_[np.ones(len(rows)), np.zeros(len(rows)), rows])
    root.with_suffix(".paramnames").write_text("H0\nns\ntau\nzrei*\n")
    root.with_suffix(".ranges").write_text(f"zrei {least} N\n")
    return str(root)


def draws(seed):
    x = np.random.default_rng(seed).normal([68, 0.96, 0.055], [1, 0.004, 0.008], (8000, 3))
    return np.c_[x, 7.8 + 0.2 * (x[:, 0] - 68) + 95 * (x[:, 2] - 0.055)]


def test_a_cut_on_a_derived_parameter_gains_the_logarithm_of_what_it_leaves(tmp_path):
    rows, others = draws(0), draws(1)
    whole, truth = write(tmp_path / "all", rows, 0), -np.log2(np.mean(rows[:, 3] > 6.5))
    cut = write(tmp_path / "cut", rows[rows[:, 3] > 6.5], 6.5)
    assert compare(whole, cut).gain.bits == pytest.approx(truth, abs=1e-3)
    rerun = compare(whole, write(tmp_path / "rerun", others[others[:, 3] > 6.5], 6.5)).gain
    assert abs(rerun.bits - truth) < 3 * rerun.bits_err < 0.02
    without_tau = compare(whole, cut, params="H0,ns")
    assert without_tau.gain.bits < 0.01
    assert without_tau.full_space_bits == pytest.approx(truth, abs=1e-3)


def test_thinning_is_no_cut(tmp_path):
    rows = draws(2)
    thinned = write(tmp_path / "thin", rows[rows[:, 3] > 5.5][::2], 5.5)
    assert compare(write(tmp_path / "all", rows, 0), thinned).gain.bits < 0.02


def test_a_new_run_with_a_cut_on_a_product(tmp_path):
    def curved(seed, rows):
        z = np.random.default_rng(seed).standard_normal((rows, 3))
        return np.c_[[68, 0.96, 0.055] + z * [1, 0.004, 0.008], (4 + z[:, 0]) * (6 + z[:, 2])]

    truth, others = -np.log2(np.mean(curved(0, 10**6)[:, 3] > 17)), curved(2, 30_000)
    whole = write(tmp_path / "all", curved(1, 30_000), -100)
    result = compare(whole, write(tmp_path / "cut", others[others[:, 3] > 17], 17)).gain
    assert abs(result.bits - truth) < min(3 * result.bits_err, 0.012)
    assert "zre" not in result.params
