import io

import numpy as np
import pytest

from cosmogain.common.files import unsealed
from cosmogain.study import run_forecast, run_study


@pytest.fixture
def tables(tmp_path):
    """Three distances, and the same as 700 rows each: too many to keep for every draw."""
    for name, repeats in (("short", 1), ("long", 700)):
        rows = [
            f"{z},DM/rd,{value},{0.1 * np.sqrt(repeats)}\n" for z, value in ((0.5, 13.2), (1, 23), (2, 36))
        ]
        (tmp_path / f"{name}.csv").write_text("z,quantity,value,error\n" + "".join(rows * repeats))
    return {name: str(tmp_path / f"{name}.csv") for name in ("short", "long")}


def test_a_long_table_has_the_forecast_of_its_means(tables):
    short, long = (run_forecast("wmap9", path, n_draws=1024, n_mocks=500) for path in tables.values())
    assert long.gaussian_expected_bits == pytest.approx(short.gaussian_expected_bits, abs=1e-3)
    assert long.expected_bits == pytest.approx(short.expected_bits, abs=3 * short.expected_bits_err)


def test_a_long_table_has_the_mocks_of_its_means(tables, tmp_path):
    probes = {name: {"class": "cosmogain.probes.Table", "table": path} for name, path in tables.items()}
    study = {"models": "lcdm", "priors": "wmap9", "probes": probes, "effective_samples": 500}
    short, long = (row["mocks"] for row in run_study(study, tmp_path / "out")["updates"])
    assert long["p_value"] == pytest.approx(short["p_value"], abs=4 * short["p_value_err"])
    for piece in (tmp_path / "out" / "pieces").glob("*.npz"):
        with np.load(io.BytesIO(unsealed(piece))) as kept:
            assert piece.stat().st_size < 390 * len(kept["params"])
