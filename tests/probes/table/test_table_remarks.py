"""Remarks that bear on a table's numbers are refused, and others are not."""

import pytest

from cosmogain.common.errors import InputError
from cosmogain.probes.table.file import read_measurements


def errors(folder, title="", error="err", note=""):
    text = f"# {title}\nz,H,{error},note\n0.5,88,4,{note}\n1.0,120,6,\n"
    (folder / "H.csv").write_text(text, encoding="utf-8")
    return read_measurements(folder / "H.csv").data.errors.tolist()


@pytest.mark.parametrize(
    "stated",
    [
        {"title": "H(z)/(1+z)"},
        {"title": "errors at 95 CL"},
        {"title": "errors squared"},
        {"note": "excluded"},
    ],
)
def test_what_would_change_the_numbers_is_refused(tmp_path, stated):
    with pytest.raises(InputError, match="speaks of"):
        errors(tmp_path, **stated)


@pytest.mark.parametrize(
    "stated", [{"title": "see run.log"}, {"title": "https://example.org/a%20b"}, {"error": "±"}]
)
def test_what_is_harmless_is_read(tmp_path, stated):
    assert errors(tmp_path, **stated) == [4, 6]
