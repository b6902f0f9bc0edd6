import numpy as np
import pytest
from cobaya.log import LoggedError
from cosmologies import FAST, PLANCK, log_like, model_of
from hypothesis import given
from hypothesis import strategies as st

from cosmogain.models.fiducial import COSMOLOGY
from cosmogain.probes.observables import QUANTITIES
from cosmogain.probes.table import file as table_file

CLEAN = "z,quantity,value,error\n0.5,H,90.1,1.2\n0.8,DM/rd,19.3,0.15\n0.8,fsigma8,0.44,0.01\n,S8,0.8,0.015\n"
RATES = "z,quantity,value,error\n0.5,H,90.1,1.2\n1.5,H,160,8\n"


def with_table(folder, text, covariance=None, varied=tuple(PLANCK), theory=FAST, **options):
    (folder / "table.csv").write_bytes(text.encode())
    if covariance is not None:
        np.savetxt(folder / "cov.txt", covariance)
        options["covariance"] = str(folder / "cov.txt")
    return model_of({"Table": {"table": str(folder / "table.csv"), **options}}, varied, theory)


def by_camb(point, z):
    import camb

    results = camb.get_results(camb.set_params(**point, redshifts=[z, 0], WantCls=False, kmax=2))
    rdrag, rate = results.get_derived_params()["rdrag"], results.hubble_parameter(z)
    over_volume, _, angular, alcock_paczynski = results.get_BAO([z], results.Params)[0]
    luminosity, omegam = results.luminosity_distance(z), results.Params.omegam
    distances = {
        "DV": rdrag / over_volume,
        "DM": luminosity / (1 + z),
        "DH": 1 / results.h_of_z(z),
        "DA": angular,
    }
    return {
        **distances,
        **{f"{name}/rd": value / rdrag for name, value in distances.items()},
        **{"DL": luminosity, "mu": 25 + 5 * np.log10(luminosity), "H": rate, "H*rd": rate * rdrag},
        **{"F_AP": alcock_paczynski, "fsigma8": results.get_fsigma8()[0], "sigma8": results.get_sigma8()[0]},
        **{"S8": results.get_sigma8_0() * np.sqrt(omegam / 0.3), "omegam": omegam, "rdrag": rdrag},
        **{name: point[name] for name in ("H0", "ombh2")},
    }


@pytest.mark.parametrize("theory", [FAST, "camb"])
def test_every_quantity_against_camb(tmp_path, theory):
    point = PLANCK | {"omk": -0.03, "w": -0.9}
    exact = by_camb(point, 0.8)
    assert exact.keys() == QUANTITIES.keys()
    errors = {name: value * (2e-3 if "8" in name else 1e-4) for name, value in exact.items()}
    rows = [f"{0 if QUANTITIES[name].today else 0.8},{name},{exact[name]},{errors[name]}" for name in exact]
    model = with_table(tmp_path, "\n".join(["z,quantity,value,error", *rows]), None, point, theory)
    log_like(model, point)
    assert np.abs(model.likelihood["cosmogain.probes.Table"].last_residual).max() < 1


@pytest.mark.parametrize(
    ("clean", "text"),
    [
        (
            CLEAN,
            "\ufeffMy survey;;;\r\n\r\nRedshift;Quantity;Value;Error (1σ)\r\n0,5;H(z) [km/s/Mpc];90,1;1,2\r\n"
            "0,8;D_M / r_d;19,3;0,15\r\n0,8;fσ₈;0,44;0,01\r\n0;s_8;0,8;0,015\r\n;;;\r\n",
        ),
        (
            CLEAN,
            "quantity\tz\tvalue\tsigma\tr_fid\tsource\nH\t0.5\t90.1\t1.2\t\ta\nDM\t0.8\t2895\t22.5\t150\tb\n"
            "f_sigma8\t0.8\t0.44\t0.01\t150\tc\nS8\t\t0.8\t0.015\t\td",
        ),
        (RATES, "# z H(z) sigma_H\n0.5 90.1 1.2\n1.5 160 8\n"),
        (RATES, "Z,H(Z),SIGMA_H\n0.5,90.1,1.2\n1.5,160,8\n"),
        (RATES, "z,H [km s^-1 Mpc^-1],H_err [km/s/Mpc]\n0.5,90.1,1.2\n1.5,160,8\n"),
        (RATES, "z,quantity,value,error,unit\n0.5,H,90.1,1.2,km/s/Mpc\n1.5,H,160,8,\n"),
        (
            "z,quantity,value,error\n0,H0,73,1\n0,omegam,0.3,0.1",
            "quantity,value,error\nH_0,73,1\nΩ_m,0.3,0.1",
        ),
        ("z,quantity,value,error\n0.5,H*rd,13500,150", "z,quantity,value,error,r_fid\n0.5,H,90,1,150"),
        ("z,DM/rd,error\n0.5,13,0.1", 'z,DM,error,"r_d,fid"\n0.5,1950,15,150'),
        ("z,DM/rd,error\n0.5,13,0.1", "z DM error r_drag_fiducial\n0.5 1950 15 150"),
        ("z,H,error\n0.5,90,5", "z,H,sigma_stat,sigma_sys,sigma\n0.5,90,3,4,5"),
        ("ombh2,error\n0.022,0.001", "ω_b,error\n0.022,0.001"),
    ],
)
def test_other_ways_to_write_a_table(tmp_path, clean, text):
    assert log_like(with_table(tmp_path, text)) == pytest.approx(log_like(with_table(tmp_path, clean)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("fsigma8", "fsgima8"), "line 4: Unknown quantity 'fsgima8'. Did you mean 'fsigma8'"),
        (CLEAN.replace("90.1,1.2", "0.901,0.012"), "line 2: H = 0.901 at z = 0.5, where H is about 89"),
        (CLEAN.replace("DM/rd", "DM"), "line 3: .* write DM/rd"),
        (CLEAN.replace("19.3", "2800"), "line 3: .*needs a column `r_fid`"),
        (CLEAN.replace("0.44,0.01", "44,20"), "line 4: fsigma8 = 44"),
        (CLEAN.replace(",S8", "0.3,S8"), "line 5: this quantity has no redshift"),
        (CLEAN.replace("0.5,H", ",H"), "line 2: this needs a redshift"),
        (CLEAN.replace("0.8,DM", "0,DM"), "line 3: a distance needs z above 0"),
        (CLEAN.replace("0.5,H", "-0.5,H"), "line 2: z must lie between"),
        (CLEAN.replace("90.1", ""), "line 2: value is empty"),
        (CLEAN.replace("value", "value [%]"), "line 2: the unit is '%'"),
        (CLEAN.replace("error", "error (2σ)"), "the unit is '2σ'"),
        ("z,mu,error\n0.5,23.0,0.1", "mu = 23 at z = 0.5, where mu is about 42"),
        ("z,DM [Mpc/h],error\n0.5,1320,20", "'Mpc/h', but this value and its error must be in Mpc"),
        ("z,DM,error\n-,[Mpc/h],[Mpc/h]\n0.5,1320,20", "'Mpc/h'"),
        ("quantity,value,error\nomega_m,0.143,0.001", "omegam is about 0.315"),
        ("quantity,value,error\nω_m,0.143,0.05", "Unknown quantity 'ω_m'"),
        ("z,H,sigma,sigma_sys\n0.5,90,3,4", "the errors `sigma` and `sigma_sys`"),
        ("z,H,sigma_H,sigma_H_sys,system\n0.5,90,3,4,a", "the errors `sigma_H` and `sigma_H_sys`"),
        ("z,H,error,error_low\n0.5,90,3,4", "the errors `error` and `error_low`"),
        ("z,H,DM,error\n0.5,90,1950,20", "needs a column `quantity`"),
        ("z,H,err,sigma\n0.5,90,1,2", "err and sigma could each be the `error`"),
        ("z,quantity,error\n0.5,H,1", "no column `value`.*`forecast: true`"),
    ],
)
def test_faulty_tables(tmp_path, text, message):
    with pytest.raises(LoggedError, match=message):
        with_table(tmp_path, text)


def test_a_noisy_measurement_may_be_far_off(tmp_path):
    assert -2 < log_like(with_table(tmp_path, "z,fsigma8,error\n0.5,-0.05,0.3")) < -1


def test_a_correlation_matrix_is_not_a_covariance(tmp_path):
    with pytest.raises(LoggedError, match="like a correlation matrix"):
        with_table(tmp_path, "z,H\n0.5,90\n1,120", [[1, 0.3], [0.3, 1]])


def test_a_forecast_has_plancks_prediction_as_its_data(tmp_path):
    text = "z,quantity,error\n0.5,H,1\n1,fsigma8,0.001\n0,H0,2"
    model = with_table(tmp_path, text, forecast=True)
    assert log_like(model, COSMOLOGY) == pytest.approx(0, abs=1e-12)
    assert model.likelihood["cosmogain.probes.Table"].data.values[2] == pytest.approx(67.36)
    with pytest.raises(LoggedError, match="line 3: the error of fsigma8 is 5"):
        with_table(tmp_path, text.replace("0.001", "5"), forecast=True)


@given(st.permutations(range(4)))
def test_the_order_of_the_rows_does_not_matter(tmp_path_factory, order):
    folder, (header, *rows) = tmp_path_factory.mktemp("order"), CLEAN.splitlines()
    errors = np.array([1.2, 0.15, 0.01, 0.015])
    covariance = np.outer(errors, errors) * 0.5 ** np.abs(np.subtract.outer(range(4), range(4)))
    shuffled = with_table(
        folder, "\n".join([header, *(rows[i] for i in order)]), covariance[np.ix_(order, order)]
    )
    assert log_like(shuffled) == pytest.approx(log_like(with_table(folder, CLEAN, covariance)))


def test_many_independent_rows(tmp_path):
    header, *rows = RATES.splitlines()
    many = with_table(
        tmp_path, "\n".join([header, *rows * 500]), varied=["H0", "ombh2", "omch2"], leave_out=[1, 2]
    )
    assert log_like(many) == pytest.approx(499 * log_like(with_table(tmp_path, RATES)))


def test_more_redshifts_than_camb_can_take(tmp_path):
    from camb.model import max_transfer_redshifts

    rows = [f"{z},0.45,0.1" for z in np.linspace(0.1, 1, max_transfer_redshifts)]
    assert log_like(with_table(tmp_path, "\n".join(["z,fsigma8,error", *rows[1:]]), theory="camb")) > -20
    with pytest.raises(LoggedError, match="up to 256 redshifts"):
        with_table(tmp_path, "\n".join(["z,fsigma8,error", *rows]), theory="camb")


def test_the_limits(tmp_path):
    rows = "z,H,error\n" + "0.5,90,1\n" * (table_file.MOST_CORRELATED_ROWS + 1)
    with pytest.raises(LoggedError, match=r"3,001 rows\. A table has up to 50,000 rows, or 3,000 with"):
        with_table(tmp_path, rows, np.eye(2))
    with pytest.raises(LoggedError, match="too large"):
        with_table(tmp_path, rows * 800)
