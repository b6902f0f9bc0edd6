"""Whatever a table or its covariance states is applied or refused."""

import numpy as np
import pandas as pd
import pytest
from cosmologies import PLANCK, log_like, model_of
from hypothesis import given
from hypothesis import strategies as st

from cosmogain.common.errors import InputError
from cosmogain.probes.table.file import read_measurements

PAIR = "z,quantity,value,error\n0.7,DM/rd,17.5,0.2\n0.7,DH/rd,19.9,0.35\n"
RATES = "z,H,error\n0.5,90,4.5\n1.5,160,8\n"
THREE = "z,quantity,value\n0.3,DV/rd,8.05\n0.7,DM/rd,17.5\n0.7,DH/rd,19.9\n"
COVARIANCE = np.array([[0.0064, 0.001, 0.0005], [0.001, 0.04, -0.025], [0.0005, -0.025, 0.1225]])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "table.txt"

    def read(text, *matrix, **options):
        path.write_text(text, encoding="utf-8")
        return read_measurements(path, *matrix, **options)

    return read


def assert_same(first, second):
    assert first.observables.names == second.observables.names
    assert (first.observables.z == second.observables.z).all()
    assert first.data.values == pytest.approx(second.data.values)
    assert first.data.covariance == pytest.approx(second.data.covariance)


def with_column(text, heading, *cells):
    return "\n".join(f"{a},{b}" for a, b in zip(text.splitlines(), (heading, *cells), strict=True))


@pytest.mark.parametrize(
    ("clean", "text"),
    [
        (PAIR, "# z DM/rd error\n0.7 17.5 0.2\n\n# z DH/rd error\n0.7 19.9 0.35"),
        (PAIR, "z;DM/rd;error\n0,7;17,5;0,2\nerror;DH/rd;z\n0,35;19,9;0,7"),
        (PAIR, "0.7 17.5 0.2 DM_over_rs\n0.7 19.9 0.35 bao_DH_over_rs"),
        (RATES, "z,H,error\n#z,DH,error\n0.5,90,4.5\n1.5,160,8"),
        (RATES, "#z,DH,error\nz,H,error\n0.5,90,4.5\n#1,120,6\n1.5,160,8"),
        (RATES, "z H error\n# see table two\n0.5 90 4.5\n# the other survey\n1.5 160 8 # new"),
        (RATES, "z,H,error\n0.5,90,4.5\nz,H,error\n1.5,160,8"),
        (RATES, "z,H,error\n[-],[km/s/Mpc],[%]\n0.5,90,5\n1.5,160,5"),
        (RATES, "z,H,error\n,km s^-1 Mpc^-1,per cent\n0.5,90,5\n1.5,160,5"),
        (RATES, "# z H error\n# - [km / s / Mpc] [%]\n0.5 90 5\n1.5 160 5"),
        (RATES, "# z H(z) [km/s/Mpc] error (%)\n0.5 90 5\n1.5 160 5"),
        (RATES, "| z | H | error |\n|---|---|---|\n| 0.5 | 90 | 4.5 |\n| 1.5 | 160 | 8 |"),
        (
            RATES,
            "Table 2: H(z), in units of km/s/Mpc\n# 68% errors, uncorrelated (arXiv:1601.01701)\n" + RATES,
        ),
        (RATES, ",z,H,error,year,method,z_min\n0,0.5,90,4.5,2016,6dF,0.4\n3,1.5,160,8,2020,ages,1.2"),
        (RATES, "# k < 0.2 h/Mpc, Omega_b h^2 fixed\n" + RATES),
        (RATES, "z,H,stat,sys,sigma_tot\n0.5,90,4,2,4.5\n1.5,160,8,,8"),
    ],
)
def test_applied(read, clean, text):
    assert_same(read(text), read(clean))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("z,H,error\n[-],[h km/s/Mpc],[h km/s/Mpc]\n0.5,131,2", "the unit is 'h km/s/Mpc'"),
        ("z,H [100 km/s/Mpc],error\n0.5,90,2", "the unit is '100 km/s/Mpc'"),
        ("z [km/s],H,error\n0.5,90,2", "must have no unit"),
        ("z,DM,error,r_fid [Mpc/h]\n0.5,1310,20,100", "must be in Mpc"),
        ("z,mu,error [%]\n0.5,42,2", "the unit is '%'"),
        ("# distances in Mpc/h\nz,DM,error\n0.5,1310,20", "line 1: .* a unit with h"),
        ("z,DM,error\n0.5,1310,20\n# in h⁻¹ Mpc", "line 3: .* a unit with h"),
        ("# r_d,fid = 147.78 Mpc\nz,DM,error\n0.5,1975,20", "a fiducial r_drag"),
        ("# $h^{-1}\\,{\\rm Mpc}$\nz,DM,error\n0.5,1310,20", "a unit with h"),
        ("# h units\nz,DM,error\n0.5,1310,20", "a unit with h"),
        (with_column(RATES, "source", "A", "B in h km/s/Mpc"), "line 3: .* a unit with h"),
        (with_column(RATES, "type", "", "upper limit"), "line 3: .* limits"),
        ("# errors in %\n" + RATES, "relative errors"),
        ("Errors are 95% limits\n" + RATES, "relative errors|level of confidence"),
        (RATES + "# plus a systematic error of 2", "a further error"),
        (PAIR + "# correlation -0.4", "correlations"),
        (with_column(RATES, "note", "", "2 sigma limit"), "line 3: .* level of confidence"),
        (with_column(RATES, "calibration", "2%", "3%"), "column calibration is not understood"),
        (with_column(RATES, "use", "yes", "no"), "column use is not understood"),
        ("z,H,,error\n0.5,90,1.5,4", "column number 3, which has no name"),
        ("z,H,sigma,sigma_stat,sigma_sys\n0.5,90,1,1,3", "is 1, but its .* parts come to 3.16"),
        (with_column(PAIR, "rho", -0.4, -0.3), "one number, shared by two rows"),
        (with_column(RATES, "rho", -0.4, -0.4), "one number, shared by two rows"),
        (with_column(PAIR, "rho", -1.4, ""), "between −1 and 1"),
        (
            "z,DM/rd,error\n0.7,17.5,0.2\n#z,DH/rd,error\n0.7,19.9,0.35",
            "line 3: this comment is another header",
        ),
        ("# z DM/rd error\n0.7 17.5 0.2\n# now DH/rd\n0.7 19.9 0.35", "line 3: this comment names DH/rd"),
        ("# z DM/rd error\n# z DH/rd error\n0.7 17.5 0.2", "lines 1 and 2 could each be the header"),
        ("0.2,75,3\n" + RATES, "no header|above the header"),
    ],
)
def test_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@given(st.text("abcdefghijklmnopqrstuvwxyz_", min_size=1, max_size=8))
def test_no_unknown_column_of_numbers_is_passed_over_unasked(read, suffix):
    text = with_column(RATES, f"my_{suffix}", 3, 4)
    with pytest.raises(InputError, match="is not understood"):
        read(text)
    assert_same(read("# in Mpc/h\n" + text, ignore=[f"my_{suffix}", "comments"]), read(RATES))


def test_per_cent_in_a_forecast(read):
    measured = read("z,quantity,error\n[-],[-],[%]\n0.5,DM/rd,0.5\n1.0,DM/rd,0.5", forecast=True)
    assert measured.data.errors == pytest.approx([0.0664, 0.1156], rel=2e-3)


@pytest.mark.parametrize("cells", [(-0.45, -0.45), ("", -0.45), (-0.45, "-")])
def test_a_column_of_correlations(read, cells):
    covariance = read(with_column(PAIR, "correlation", *cells)).data.covariance
    assert covariance == pytest.approx(np.array([[0.04, -0.0315], [-0.0315, 0.1225]]))


def test_a_fiducial_density_is_named_as_unused(read):
    measured = read("# z fs8 error Om(ref)\n0.2 0.45 0.05 0.3\n0.6 0.46 0.04 0.27")
    assert_same(measured, read("z,fs8,error\n0.2,0.45,0.05\n0.6,0.46,0.04"))
    assert "Alcock" in measured.approximation


def test_cobayas_sdss_tables_give_its_likelihood(tmp_path):
    from cobaya import get_model
    from cobaya.likelihoods.base_classes import BAO

    class Theirs(BAO):
        install_options = None

    (tmp_path / "a.dat").write_text("0.38 1518 DM_over_rs\n0.38 81.5 bao_Hz_rs\n0.38 0.497 f_sigma8\n")
    np.savetxt(tmp_path / "cov.txt", [[484, 9.5, 0.3], [9.5, 3.6, 0.02], [0.3, 0.02, 0.002]])
    files = str(tmp_path / "a.dat"), str(tmp_path / "cov.txt")
    options = {"path": str(tmp_path), "measurements_file": files[0], "cov_file": files[1], "rs_fid": 147.78}
    block = {"theirs": {"external": Theirs, **options}}
    theirs = get_model({"theory": {"cosmogain.theory.Fast": None}, "likelihood": block, "params": PLANCK})
    ours = model_of({"BAO": {"table": files[0], "covariance": files[1], "r_fid": 147.78}}, PLANCK)
    assert log_like(ours) == pytest.approx(theirs.loglike({}, return_derived=False))


def frame(labels=None):
    return pd.DataFrame(COVARIANCE, labels, labels)


@pytest.mark.parametrize(
    "text",
    [
        frame().to_csv(),
        frame().to_csv(index=False),
        frame().to_csv(header=False),
        frame().to_csv(sep=";", decimal=","),
        frame().to_csv(sep=" "),
        frame().to_string(),
        frame([0.3, 0.7, 0.7]).to_csv(),
        frame(["DV_0.3", "DM_0.7", "DH_0.7"]).to_csv(),
        frame(["DV", "DM", "DH"]).to_csv(index=False, sep="\t"),
        frame(["a", "b", "c"]).to_csv(index_label="name"),
        "3\n" + frame().to_csv(header=False, index=False),
        "\n".join(map(str, [3, *COVARIANCE.ravel()])),
        "\n".join(map(str, COVARIANCE.ravel())),
        "3\n" + " ".join(map(str, COVARIANCE.ravel())),
    ],
)
def test_ways_to_save_a_covariance(read, tmp_path, text):
    (tmp_path / "cov.txt").write_text(text)
    assert read(THREE, tmp_path / "cov.txt").data.covariance == pytest.approx(COVARIANCE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (frame([2, 0, 1]).to_csv(), "in the table's order"),
        (frame(["DV", "DH", "DM"]).to_csv(), "calls measurement 2 'DH'"),
        (frame(["DV_0.5", "DM_0.7", "DH_0.7"]).to_csv(), "calls measurement 1 'DV_0.5'"),
        (frame(list("abc")).iloc[::-1].to_csv(), "in different orders"),
        ("# times 1e-2, so x 10^-2\n" + frame().to_csv(), "a factor"),
        ("# the inverse\n" + frame().to_csv(), "`inverse_covariance`"),
        ("\n".join(map(str, [3, *COVARIANCE.ravel()[:-2]])), "need a 3 x 3 covariance"),
    ],
)
def test_faulty_covariances(read, tmp_path, text, message):
    (tmp_path / "cov.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read(THREE, tmp_path / "cov.txt")


@pytest.mark.parametrize(
    ("text", "covariance"),
    [(THREE, COVARIANCE), ("z,DV\n0.44,1716\n0.6,2221", [[6889, 3100], [3100, 10201]])],
)
def test_an_inverse_is_read_only_as_one(read, tmp_path, text, covariance):
    np.save(path := tmp_path / "c.npy", np.linalg.inv(covariance))
    assert read(text, path, inverse=True).data.covariance == pytest.approx(np.array(covariance))
    with pytest.raises(InputError, match="looks like an inverse"):
        read(text, path)
