"""`cosmogain evidence`."""

from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument, Option

from cosmogain.cli import options
from cosmogain.common.files import to_json


def evidence(
    chain: Annotated[str, Argument(help="An MCMC or nested run: a root, a file or a folder.")],
    box: options.PriorBox = None,
    prior_fraction: Annotated[float | None, Option(metavar="F", help=f"{options.PRIOR_FRACTION}.")] = None,
    evaluate: options.Evaluate = False,
    burn_in: options.BurnIn = None,
    column: options.Column = None,
    names: options.Names = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """The evidence ln Z of CHAIN, for its normalised prior."""
    from cosmogain.chains.run_evidence import run_evidence
    from cosmogain.report.terminal.concordance import describe_evidence

    limits, (run,) = options.parse_box(box), options.load_chains([chain], burn_in, column, names)
    result = run_evidence(run, box=limits, prior_fraction=prior_fraction, evaluate=evaluate, seed=seed)
    read = {"format": run.format, "rows": len(run), "burn_in": run.burn_in, "notes": run.notes + result.notes}
    typer.echo(to_json(asdict(result) | read) if json else describe_evidence(run, result))
