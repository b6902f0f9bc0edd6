"""Shear's files and cuts, as people save them."""

import gzip
import sys
from pathlib import Path

import fitsio
import numpy as np
import pytest
from cobaya.log import LoggedError
from hypothesis import given
from hypothesis import strategies as st
from probes.shear.shear_files import sacc_file, survey, two_point
from probes.structure import PLANCK, chi2

from cosmogain.common.errors import InputError
from cosmogain.probes.shear import scale_cuts
from cosmogain.probes.shear.cosmosis_options import read_options
from cosmogain.probes.shear.two_point import read_shear


def fit(file, **options):
    defaults = {
        "cuts": {"xi_minus": 10, "xi_plus_1_2": 20},
        "shifts": {"mean": [0.03, 0, -0.03], "sigma": [0] * 3},
    }
    return chi2("Shear", PLANCK | {"shear_A_IA": 1}, file=str(file), **defaults | options)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return Path(two_point(tmp_path_factory.mktemp("shear") / "clean.fits", survey()))


def shuffled():
    data = survey()
    order = np.random.default_rng(0).permutation(len(data.rows))
    data.rows, data.covariance = data.rows[order], data.covariance[np.ix_(order, order)]
    data.rows["BIN1"], data.rows["BIN2"] = data.rows["BIN2"].copy(), data.rows["BIN1"].copy()
    data.z, data.counts = data.z[::-1].copy(), 1e6 * data.counts[:, ::-1]
    return data


@pytest.mark.parametrize("unit", ["arcmin", "deg", "arcsec", "rad"])
def test_units_names_and_order(clean, tmp_path, unit):
    other = two_point(tmp_path / "my data.fits", shuffled(), unit=unit, names=("xiP", "XI_MINUS"))
    assert fit(other) == pytest.approx(fit(clean), rel=1e-6)


def test_square_brackets_in_a_name(clean, tmp_path):
    (copy := tmp_path / "data [1].fits").write_bytes(clean.read_bytes())
    assert (read_shear(copy).values == read_shear(clean).values).all()


@pytest.mark.parametrize(("name", "edges"), [("a.sacc", "window"), ("a.fits", "tags"), ("a.hdf5", "window")])
def test_sacc(clean, tmp_path, name, edges):
    assert fit(sacc_file(tmp_path / name, shuffled(), edges=edges)) == pytest.approx(fit(clean), rel=1e-6)


def test_compressed(clean, tmp_path):
    (tmp_path / "a.fits.gz").write_bytes(gzip.compress(clean.read_bytes()))
    assert fit(tmp_path / "a.fits.gz") == fit(clean)


def test_sacc_that_cannot_be_used(tmp_path, monkeypatch):
    path = Path(sacc_file(tmp_path / "a.sacc", survey(), covariance=False))
    with pytest.raises(InputError, match="has no covariance"):
        read_shear(path)
    monkeypatch.setitem(sys.modules, "sacc", None)
    with pytest.raises(InputError, match=r"pip install 'cosmogain\[sacc\]'"):
        read_shear(path)


def test_wide_bins_without_edges(clean, tmp_path):
    bare = two_point(tmp_path / "a.fits", survey(), edges=False)
    with pytest.raises(LoggedError, match="set `angular_bins: log`"):
        fit(bare)
    assert fit(bare, angular_bins="log") == pytest.approx(fit(clean), rel=1e-6)
    assert (
        fit(bare, angular_bins="none")
        == fit(clean, angular_bins="none")
        != pytest.approx(fit(clean), rel=0.01)
    )


def test_one_function_alone(clean, tmp_path):
    alone = two_point(tmp_path / "a.fits", survey(), skip=["xim"])
    assert fit(alone, cuts=None) == pytest.approx(fit(clean, cuts={"xi_minus": False}), rel=1e-9)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"skip": ["xip", "xim"]}, "has no ξ±.* w, nz_source, covmat"),
        ({"skip": ["COVMAT"]}, "needs a covariance"),
        ({"skip": ["nz_source"]}, "names the n.z. 'nz_source', but the file has: none"),
        ({"unit": ""}, "column ANG: Unknown unit ''"),
        ({"unit": "Mpc"}, "Unknown unit 'Mpc'"),
        ({"headers": {"xim": {"KERNEL_2": "nz_other"}}}, "more than one sample"),
        ({"headers": {"COVMAT": {"NAME_2": "other"}}}, "no block for xip"),
        ({"headers": {"COVMAT": {"STRT_1": 30}}}, "36 rows, but its block of the covariance has 30"),
    ],
)
def test_bad_layout(tmp_path, written, message):
    with pytest.raises(InputError, match=message):
        read_shear(Path(two_point(tmp_path / "a.fits", survey(), **written)))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("VALUE", np.nan, "VALUE must hold one finite number"),
        ("BIN1", 0, "count from 1"),
        ("BIN2", 4, "has no column BIN4"),
        ("BIN2", 41, "the limit is 40"),
        ("BIN2", 2, "a measurement twice"),
        ("ANG", -1, "between 0 and 180°"),
        ("ANG", 0.05, "the model holds from 0.1 to 600"),
        ("ANG", 50, "outside their own bins"),
    ],
)
def test_bad_rows(tmp_path, column, value, message):
    data = survey()
    data.rows[column][0] = value
    with pytest.raises(LoggedError, match=message):
        fit(two_point(tmp_path / "a.fits", data))


def test_too_many_rows_are_refused_before_the_covariance(tmp_path, monkeypatch):
    monkeypatch.setattr("cosmogain.probes.shear.measurements.MOST_POINTS", 71)
    with pytest.raises(InputError, match="72 measurements of ξ±, and the limit is 71"):
        read_shear(Path(two_point(tmp_path / "a.fits", survey(), skip=["COVMAT"])))


@given(st.floats(0, 0.95))
def test_truncated(clean, fraction):
    cut = clean.with_name("cut.fits")
    cut.write_bytes(clean.read_bytes()[: int(fraction * clean.stat().st_size)])
    with pytest.raises(InputError, match=r"cut\.fits"):
        read_shear(cut)


def kept(cuts, data):
    return read_options(cuts, data).keep if isinstance(cuts, Path) else scale_cuts.kept(cuts, data)


def digits(mask):
    """ξ+ and ξ− of the pairs (1,1) and (1,2), at 2.9, 6.3, 14, 29, 63 and 136 arcminutes."""
    return " ".join("".join(str(int(k)) for k in row) for row in mask.reshape(-1, 6)[[0, 1, 6, 7]])


@pytest.mark.parametrize(
    ("cuts", "expected"),
    [
        (None, "111111 111111 111111 111111"),
        ("none", "111111 111111 111111 111111"),
        ("Ultra conservative", "000111 000111 000000 000000"),
        ({"xi_minus": 8}, "111111 111111 001111 001111"),
        ({"xi_plus": [3, 20], "xi_minus": False}, "011000 011000 000000 000000"),
        ({"xi_plus_2_1": 5, "xi_plus": 20, "xi_minus_1_1": False}, "000111 011111 000000 111111"),
    ],
)
def test_cuts(clean, cuts, expected):
    assert digits(kept(cuts, read_shear(clean))) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[2pt_like]\nangle_range_xip_1_2 = 5. 1e2\nangle_range_w_1_1 = 9 99", "111111 011110 111111 111111"),
        ("\ufeff; mine\r\n  ANGLE_RANGE_XIM_1_1=5 100 ; why\r\n\r\n", "111111 111111 011110 111111"),
        ("[a]\nfile = %(X)s\n[b]\ncut_xip = 1,2 3,3\ndata_sets = xip w", "111111 000000 000000 000000"),
        ("[scale_cuts]\nkeep_ang_xiM = 4 300", "111111 111111 011111 011111"),
        (
            "[scale_cuts]\ncut_pair_xiM = 1+2\nsimulate = F\nxi_plus_section_name = a",
            "111111 111111 111111 000000",
        ),
        ("[2pt_like]\ncut_cross = T\nmake_covariance=F\ncovmat_name=COVMAT", "111111 000000 111111 000000"),
        ("[DEFAULT]\nRUN = a\ncut_cross = T\n[2pt_like]\ndata_sets = xim", "000000 000000 111111 000000"),
        ("[2pt_like]\ndata_sets = xip", "111111 111111 000000 000000"),
    ],
)
def test_cosmosis_cuts(clean, tmp_path, text, expected):
    (tmp_path / "cuts.ini").write_bytes(text.encode())
    assert digits(kept(tmp_path / "cuts.ini", read_shear(clean))) == expected


@pytest.mark.parametrize(
    ("cuts", "message"),
    [
        ("ultra_conservativ", "Did you mean 'ultra_conservative'"),
        ({"xip": 3}, "Unknown key of `cuts` 'xip'"),
        ({"xi_plus": "small"}, "least angle in arcminutes"),
        ({"xi_plus": None}, "least angle in arcminutes"),
        ({"xi_plus": [1, 2, 3]}, "least angle in arcminutes"),
        ({"xi_plus": [20, 3]}, "keeps no angle"),
        ({"xi_plus_0_1": 3}, "no pair of the bins 1 to 3"),
        (b"angle_range_xip_4_4 = 1 9", "no pair of the bins 1 to 3"),
        (b"angle_range_gammat_1_1 = 1 9", "one section with cuts"),
        (b"[a]\nangle_range_xip_1_1 1 9", "line 2: expected"),
        (b"cut_cross = T\ngaussian_covariance = T", "`gaussian_covariance = T` cannot be applied"),
        (b"cut_cross = T\ncovmat_name = OTHER", "`covmat_name = OTHER` cannot be applied"),
        (b"cut_cross = T\nangle_range_xpi_1_1 = 1 9", "angle_range_xpi_1_1 = 1 9` cannot"),
        (b"cut_cross = maybe", "must be T or F"),
        (b"data_sets = xip xi_m", "lists the statistic xi_m"),
        (b"sellentin = T", "needs covariance_realizations"),
        (b"%include other.ini", "holds the cuts themselves"),
    ],
)
def test_bad_cuts(clean, tmp_path, cuts, message):
    if isinstance(cuts, bytes):
        (tmp_path / "cuts.ini").write_bytes(cuts)
        cuts = tmp_path / "cuts.ini"
    with pytest.raises(InputError, match=message):
        kept(cuts, read_shear(clean))


def test_zeros_are_cut_on_request(tmp_path):
    data = survey()
    data.rows["VALUE"][1] = 0
    (tmp_path / "cuts.ini").write_text("cut_zeros = T")
    shear = read_shear(Path(two_point(tmp_path / "a.fits", data)))
    assert np.flatnonzero(~kept(tmp_path / "cuts.ini", shear)).tolist() == [1]


def test_a_covariance_from_simulations(clean, tmp_path):
    def with_options(text):
        (tmp_path / "cuts.ini").write_text(f"[2pt_like]\ncut_cross = T\n{text}")
        return fit(clean, cuts=str(tmp_path / "cuts.ini"), leave_out=[1])

    plain = with_options("")
    assert with_options("covariance_realizations = 100") == pytest.approx(plain * (100 - 35 - 2) / 99)
    student = with_options("covariance_realizations = 100\nsellentin = T")
    assert student == pytest.approx(100 * np.log1p(plain / 99))
    with pytest.raises(LoggedError, match="too few for 35 points"):
        with_options("covariance_realizations = 37")


def test_the_rest_of_a_pipeline_is_named(clean, tmp_path):
    others = "[pipeline]\nmodules = camb\n    IA\n[fits_nz]\ndata_sets = source\n[IA]\nmethod = tatt\n"
    (tmp_path / "a.ini").write_text(others + "[2pt_like]\ndo_pm_marg = T\ndata_sets = xip xim gammat")
    statistics, sections = read_options(tmp_path / "a.ini", read_shear(clean)).notes
    assert "gammat" in statistics and "[IA]" in sections


@pytest.mark.parametrize("asymmetry", [0.03, 0.3])
def test_an_asymmetric_covariance(clean, tmp_path, asymmetry):
    data = survey()
    shift = asymmetry / 2 * np.sqrt(data.covariance[0, 0] * data.covariance[1, 1])
    data.covariance[[0, 1], [1, 0]] += [shift, -shift]
    if asymmetry < 0.05:
        assert fit(two_point(tmp_path / "a.fits", data)) == pytest.approx(fit(clean))
    else:
        with pytest.raises(LoggedError, match="not symmetric"):
            fit(two_point(tmp_path / "a.fits", data))


def test_redshifts_from_a_second_file(clean, tmp_path):
    data, other = survey(), survey()
    other.counts = other.counts[::-1]
    bins = {f"BIN{number}": counts for number, counts in enumerate(data.counts, 1)}
    fitsio.write(str(tmp_path / "nz.fits"), {"Z_MID": data.z, **bins}, extname="NZ_OTHER")
    rows = np.column_stack([data.z, *data.counts[::-1]])
    np.savetxt(tmp_path / "nz.txt", rows, header="z bin3 bin2 bin1")
    np.savetxt(tmp_path / "edges.txt", rows, header="binstart bin3 bin2 bin1")
    bare = two_point(tmp_path / "a.fits", data, skip=["nz_source"])
    for file in (bare, two_point(tmp_path / "b.fits", other), sacc_file(tmp_path / "c.sacc", other)):
        for name in ("nz.fits", "nz.txt"):
            assert fit(file, nz_file=str(tmp_path / name)) == pytest.approx(fit(clean))
    with pytest.raises(LoggedError, match="needs a column `z`"):
        fit(bare, nz_file=str(tmp_path / "edges.txt"))


def test_cosmosis_cuts_have_no_unit(tmp_path):
    (tmp_path / "cuts.ini").write_text("angle_range_xip_1_1 = 1 9")
    with pytest.raises(LoggedError, match="is not in arcminutes"):
        fit(two_point(tmp_path / "a.fits", survey(), unit="deg"), cuts=str(tmp_path / "cuts.ini"))
