import re

import numpy as np
from typer.testing import CliRunner

from cosmogain.cli.main import app


def test_the_command_draws_the_curved_pair_with_ever_more_shapelets(tmp_path):
    rng = np.random.default_rng(0)
    new = rng.standard_normal((4000, 3))
    new[:, 2] += 0.5 * new[:, 0] ** 2
    for name, rows in (("old", 3 * rng.standard_normal((4000, 3))), ("new", new)):
        np.savetxt(tmp_path / f"{name}.csv", rows, delimiter=",", header="alpha,beta,gamma", comments="")
    chains, figure = [str(tmp_path / "old.csv"), str(tmp_path / "new.csv")], tmp_path / "figure.svg"
    result = CliRunner().invoke(app, ["gain", *chains, "--estimator", "shapelet", "--plot", str(figure)])
    assert result.exit_code == 0, result.output
    text = figure.read_text(encoding="utf-8")
    counts = [int(count) for count in re.findall(r": (\d+) shapelet", text)]
    assert len(counts) == 4
    assert 1 == counts[0] < counts[1] <= counts[2] <= counts[3]
    assert [name in text for name in ("alpha", "beta", "gamma")] == [True, False, True]
