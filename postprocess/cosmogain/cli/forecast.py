"""`cosmogain forecast`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cosmogain.cli.options import Json, Seed, parse_settings
from cosmogain.common.errors import InputError
from cosmogain.common.files import to_json


def forecast(
    prior: Annotated[
        str, Argument(help="What is known: a built-in posterior such as planck2018, or a chain.")
    ],
    probe: Annotated[
        str, Argument(help="The future data: a table of z, quantity and error, or a probe such as BAO.")
    ],
    model: Annotated[str, Option(metavar="NAME", help="lcdm, olcdm, wcdm or w0wa.")] = "lcdm",
    covariance: Annotated[
        str | None, Option(metavar="FILE", help="The covariance of the table's rows, in place of errors.")
    ] = None,
    option: Annotated[
        list[str] | None,
        Option("--option", "-o", metavar="KEY=VALUE", help="An option of the probe. Repeat it for more."),
    ] = None,
    param: Annotated[
        list[str] | None,
        Option(
            "--param",
            "-p",
            metavar="NAME=X",
            help="Fix a parameter (X is a number), or give it a flat prior (LOW:HIGH) or a Gaussian one "
            "(MEAN+-SD). Repeat it for more.",
        ),
    ] = None,
    theory: Annotated[str | None, Option(metavar="CLASS", help="A cobaya theory in place of Fast.")] = None,
    draws: Annotated[int, Option(metavar="N", help="Evaluations of the probe.")] = 8192,
    mocks: Annotated[int, Option(metavar="N", help="Mock data sets.")] = 2000,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """How many bits PROBE is expected to add to PRIOR, before any data exist."""
    from cosmogain.report.forecast import describe
    from cosmogain.study.forecast import run_forecast

    sys.path.insert(0, str(Path.cwd()))  # as cobaya-run does
    options = parse_settings(option) | ({"covariance": covariance} if covariance else {})
    result = run_forecast(
        prior,
        probe,
        model=model,
        options=options,
        params=dict(map(_param, param or ())),
        theory=theory,
        n_draws=draws,
        n_mocks=mocks,
        seed=seed,
    )
    asked = {"prior": prior, "probe": probe, "model": model}
    typer.echo(to_json(asked | asdict(result)) if json else describe(result, **asked))


def _param(text: str) -> tuple[str, Any]:
    name, _, value = text.replace("±", "+-").partition("=")
    value = value.strip("[ ]").replace(",", ":") if "[" in value else value  # as `probe check` takes a range
    try:
        if "+-" in value:
            mean, sd = map(float, value.split("+-"))
            if sd > 0:
                return name.strip(), {"prior": {"dist": "norm", "loc": mean, "scale": sd}}
        elif ":" in value:
            low, high = map(float, value.split(":"))
            if low < high:
                return name.strip(), {"prior": {"min": low, "max": high}}
        else:
            return name.strip(), float(value)
    except ValueError:
        pass
    raise InputError(f"--param takes such as mnu=0.06, wa=-3:2 or calibration=1+-0.01, not {text!r}.")
