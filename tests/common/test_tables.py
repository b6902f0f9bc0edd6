import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmogain.common.errors import InputError
from cosmogain.common.tables.reading import read_numbers, read_table

CLEAN = "z,quantity,value,error\n0.38,DM,10.234,0.17\n0.51,DH,22.3,0.58\n"


def saved(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.upper(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("error\n", "error\n-,-,[Mpc],[Mpc]\n"),
        "# " + CLEAN + "# the end\n",
        "# from Table 3\n#" + CLEAN.replace(",", " "),
        "My BAO data table\n" + CLEAN.replace(",", " "),
        "BAO, 2025,,\nsep=,\n\n" + CLEAN,
        '"z","quantity","value","error"\n"0,38","DM","10,234","0,17"\n"0,51","DH","22,3","0,58"\n',
        ",z,quantity,value,error\n0,0.38,DM,1.0234D+01,.17\n1,0.51,DH,+22.3,5.8e-1\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    table = read_table(saved(tmp_path, text))
    assert table.numbers("z") == pytest.approx([0.38, 0.51])
    assert table.numbers("value") == pytest.approx([10.234, 22.3])
    assert table.numbers("error") == pytest.approx([0.17, 0.58])
    assert table.text("quantity") == ["DM", "DH"]


def test_rows_know_their_lines(tmp_path):
    table = read_table(saved(tmp_path, "title\n\nz,value\n1,2\n# remark\n\n3,4\n"))
    assert (len(table), table.line(0), table.line(1)) == (2, 4, 7)
    assert (table.find("redshift", "Z"), table.find("error")) == ("z", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("22.3", "2x.3"), "line 3: value is '2x.3'"),
        (CLEAN.replace("10.234", "ten"), "line 2: value is 'ten'"),
        (CLEAN.replace("22.3", ""), "line 3: value is empty"),
        (CLEAN.replace("22.3", "inf"), "line 3: value is 'inf'"),
        (CLEAN.replace("22.3", "22,3"), "line 3: expected 4 values and found 5"),
        (CLEAN.replace(",", " ").replace("22.3", ""), "line 3: expected 4 values and found 3"),
        (CLEAN.replace(",", "\t").replace("22.3", "1,477"), "line 3: .* decimals or thousands"),
        (CLEAN.replace("value", "size"), "no column 'value'. Its columns are: z, quantity, size, error"),
        (CLEAN.replace("error", "value"), "2 columns are named 'value'"),
        ("1,2\n3,4\n", "no header"),
        ("z,value\n", "no header"),
        ("", "no header"),
    ],
)
def test_errors_name_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_table(saved(tmp_path, text)).numbers("value")


def test_other_encodings_and_missing_files_are_named(tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        read_table(saved(tmp_path, CLEAN, "utf-16"))
    with pytest.raises(InputError, match=r"Cannot read .*absent"):
        read_table(tmp_path / "absent")


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -0.25\n-0.25 2\n",
        "1.5, -0.25\r\n-0.25, 2",
        "1,5;-0,25\n-0,25;2\n",
        "1,5 -0,25\n-0,25 2\n",
        "Covariance of the 2 points\n\n# a b\n1.5\t−0.25\n\n-0.25\t2\n",
        "a,b\n1.5,-0.25,\n-0.25,2,\n",
    ],
)
def test_a_matrix_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read_numbers(saved(tmp_path, text)).tolist() == [[1.5, -0.25], [-0.25, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [("1 x\n2 3\n", "line 1: column 2 is 'x'"), ("1\n2 3\n", "line 1: expected 2"), ("none\n", "no rows")],
)
def test_a_faulty_matrix_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_numbers(saved(tmp_path, text))


@given(st.integers(1, 5), st.integers(1, 5), st.sampled_from(" \t,;"), st.integers(0, 99))
def test_any_matrix_survives(tmp_path_factory, rows, columns, separator, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.standard_normal((rows, columns)) * 10.0 ** rng.integers(-12, 12, (rows, columns))
    path = tmp_path_factory.mktemp("matrix") / "matrix.txt"
    np.savetxt(path, matrix, delimiter=separator)
    np.testing.assert_allclose(read_numbers(path), matrix, rtol=1e-14)


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
@pytest.mark.parametrize(("quote", "names"), [('"', "1234"), ('"', "7395"), ('"', "wxyz"), ("", "1234")])
def test_row_names_of_r_are_no_column(tmp_path, separator, quote, names):
    lines = [[f"{quote}H0{quote}", f"{quote}om{quote}"]]
    lines += [[quote + name + quote, f"6{row}.5", f"0.3{row}"] for row, name in enumerate(names)]
    text = "".join(separator.join(line) + "\n" for line in lines)
    (tmp_path / "r.txt").write_text(text.replace(".", ",") if separator == ";" else text)
    table = read_table(tmp_path / "r.txt")
    assert table.numbers("H0").tolist() == [60.5, 61.5, 62.5, 63.5]
    assert table.numbers("om") == pytest.approx([0.30, 0.31, 0.32, 0.33])


@pytest.mark.parametrize(
    ("header", "first"), [("step H0", "1234"), ("weight H0", "1213"), ("ell H0", "2468")]
)
def test_a_header_that_lacks_a_name_is_not_taken_for_r(tmp_path, header, first):
    (tmp_path / "t.txt").write_text(header + "\n" + "".join(f"{cell} 67.5 0.3\n" for cell in first))
    with pytest.raises(InputError, match="no header line"):
        read_table(tmp_path / "t.txt")
