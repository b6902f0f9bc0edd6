"""`cosmogain concordance`."""

from typing import Annotated

import typer
from typer import Argument, Option

from cosmogain.cli import options
from cosmogain.common.files import to_json

_PARAMS = "Parameters of the surprise, Q_DM, Q_UDM and the shift. By default, the shared cosmological ones."
_FRACTION = f"{options.PRIOR_FRACTION}: one value, or one for each chain."
_IGNORE_NAMES = "Do not check the runs' likelihoods against each other."


def concordance(
    a: Annotated[str, Argument(help="The chain of one data set: a root, a file or a folder.")],
    b: Annotated[str, Argument(help="The chain of another, independent one.")],
    joint: Annotated[str | None, Argument(help="The chain of both together, under the same prior.")] = None,
    params: Annotated[str | None, Option(metavar="A,B", help=_PARAMS)] = None,
    box: options.PriorBox = None,
    prior_fraction: Annotated[str | None, Option(metavar="F[,F,F]", help=_FRACTION)] = None,
    evaluate: options.Evaluate = False,
    burn_in: options.BurnIn = None,
    ignore_names: Annotated[bool, Option("--ignore-names", help=_IGNORE_NAMES)] = False,
    column: options.Column = None,
    names: options.Names = None,
    seed: options.Seed = 0,
    verbose: options.Verbose = False,
    json: options.Json = False,
) -> None:
    """Whether the data sets of A and B agree."""
    from cosmogain.api.concordance import concordance

    sources = [a, b] if joint is None else [a, b, joint]
    limits, fractions = options.parse_box(box), options.parse_numbers("--prior-fraction", prior_fraction, 3)
    result = concordance(
        *options.load_chains(sources, burn_in, column, names),
        params=params,
        box=limits,
        prior_fraction=fractions,
        evaluate=evaluate,
        ignore_names=ignore_names,
        seed=seed,
    )
    typer.echo(to_json(result.as_dict()) if json else result.text(verbose))
