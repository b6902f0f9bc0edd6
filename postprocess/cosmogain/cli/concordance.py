"""`cosmogain concordance`."""

from typing import Annotated

import typer
from typer import Argument, Option

from cosmogain.cli.options import (
    Column,
    Evaluate,
    Json,
    Names,
    PriorBox,
    Seed,
    load_chains,
    parse_box,
    parse_numbers,
)
from cosmogain.common.files import to_json


def concordance(
    a: Annotated[str, Argument(help="The chain of one data set: a root, a file or a folder.")],
    b: Annotated[str, Argument(help="The chain of another, independent one.")],
    joint: Annotated[str | None, Argument(help="The chain of both together, under the same prior.")] = None,
    params: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Parameters of the surprise, Q_DM, Q_UDM and the shift. "
            "By default, the shared cosmological ones.",
        ),
    ] = None,
    box: PriorBox = None,
    prior_fraction: Annotated[
        str | None,
        Option(
            metavar="F[,F,F]",
            help="The fraction of the prior box that survives cuts and failures of the theory: "
            "one value, or one for each chain.",
        ),
    ] = None,
    evaluate: Evaluate = False,
    burn_in: Annotated[
        str | None,
        Option(
            metavar="X[,Y,Z]",
            help="The fraction, or number of rows, to cut from each file: one value, or one for each chain. "
            "By default it is detected.",
        ),
    ] = None,
    ignore_names: Annotated[
        bool, Option("--ignore-names", help="Do not check the runs' likelihoods against each other.")
    ] = False,
    column: Column = None,
    names: Names = None,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Whether the data sets of A and B agree."""
    from cosmogain.chains.run_concordance import run_concordance
    from cosmogain.report.terminal.concordance import describe

    sources = [a, b] if joint is None else [a, b, joint]
    limits, fractions = parse_box(box), parse_numbers("--prior-fraction", prior_fraction, 3)
    cuts = parse_numbers("--burn-in", burn_in, len(sources))
    result = run_concordance(
        *load_chains(sources, cuts, column, names),
        params=params,
        box=limits,
        prior_fraction=fractions,
        evaluate=evaluate,
        ignore_names=ignore_names,
        seed=seed,
    )
    typer.echo(to_json(result.as_dict()) if json else describe(result))
