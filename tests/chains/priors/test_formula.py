import numpy as np
import pytest
from scipy import stats

from cosmogain.chains.priors.formula import Formula
from cosmogain.common.results import Withheld


@pytest.mark.parametrize(
    "text",
    [
        "lambda x, y: 0 if x + y < 1 else -np.inf",
        "lambda x, y: 0.0 if -1 < x < y <= 1 or not y > -1 else float('-inf')",
        "lambda x, y: np.log(x**2 + y**2 < 1)",
        "lambda x, y: stats.norm.logpdf(x + 1.6 * y, loc=9.5, scale=3.0)",
        "lambda x, y, width=2: -abs(max(x, y)) / width + np.where((x > 0) & (y > 0), 1, 2)",
        "lambda x, y: 2 * (x > 0) + (y > 0) - np.heaviside(x, 0)",
    ],
)
def test_agrees_with_python(text):
    x, y = np.random.default_rng(0).normal(size=(2, 50))
    with np.errstate(divide="ignore"):
        expected = list(map(eval(text, {"np": np, "stats": stats}), x, y))
    assert Formula(text)({"x": x, "y": y}) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "import_module('mine').prior",
        "lambda x: open('{path}', 'w')",
        "lambda x: np.save('{path}', x)",
        "lambda x: x.tofile('{path}')",
        "lambda x: x.__class__",
        "lambda x: [x for x in range(9)]",
        "lambda x: x and 2",
        "lambda x: unknown",
        "lambda x: (",
        "lambda x: " + "-" * 3000 + "x",
    ],
)
def test_anything_else_is_not_evaluated(text, tmp_path):
    with pytest.raises(Withheld):
        Formula(text.replace("{path}", str(tmp_path / "made")))({"x": np.ones(3)})
    assert not list(tmp_path.iterdir())


def test_powers_stay_floats():
    assert Formula("lambda: 9**9**9**9")({}) == np.inf
