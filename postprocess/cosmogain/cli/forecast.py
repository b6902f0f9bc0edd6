"""`cosmogain forecast`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cosmogain.cli import options
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.files import to_json

_PRIOR = "What is known: a built-in posterior such as planck2018, or a chain."
_PROBE = "The future data: a table of z, quantity and error, or a probe such as BAO."
_PARAMETERS = "The parameters of PRIOR to keep. The others are marginalised."
_COVARIANCE = "The covariance of the table's rows, in place of errors."
_DRAWS = "Evaluations of the probe. By default, as many as it needs."


def forecast(
    prior: Annotated[str, Argument(help=_PRIOR)],
    probe: Annotated[str, Argument(help=_PROBE)],
    model: Annotated[str, Option(metavar="NAME", help="lcdm, olcdm, wcdm, w0wa, mnu or nnu.")] = "lcdm",
    parameters: Annotated[str | None, Option(metavar="A,B", help=_PARAMETERS)] = None,
    column: options.Column = None,
    covariance: Annotated[str | None, Option(metavar="FILE", help=_COVARIANCE)] = None,
    option: options.Settings = None,
    param: options.Params = None,
    theory: Annotated[str | None, Option(metavar="CLASS", help="A cobaya theory in place of Fast.")] = None,
    draws: Annotated[int | None, Option(metavar="N", help=_DRAWS)] = None,
    mocks: Annotated[int, Option(metavar="N", help="Mock data sets.")] = 2000,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """How many bits PROBE is expected to add to PRIOR, before any data exist."""
    from cosmogain.probes.tools.catalogue import full_name, short_names
    from cosmogain.report.terminal.forecast import describe
    from cosmogain.study.forecast import run_forecast

    is_file = Path(probe).expanduser().is_file()
    if not (is_file or "." in probe or full_name(probe)):
        raise InputError(f"There is no file {probe}. {unknown('probe', probe, short_names())}")
    settings = options.parse_settings(option) | ({"covariance": covariance} if covariance else {})
    result = run_forecast(
        prior,
        probe if is_file else full_name(probe) or probe,
        model=model,
        parameters=parameters.replace(",", " ").split() if parameters else None,
        columns=options.parse_columns(options.for_chain(column, 0, 1)),
        options=settings,
        params=options.parse_params(param),
        theory=theory,
        n_draws=draws,
        n_mocks=mocks,
        seed=seed,
    )
    asked = {"prior": prior, "probe": probe, "model": model}
    typer.echo(to_json(asked | asdict(result)) if json else describe(result, param or (), **asked))
