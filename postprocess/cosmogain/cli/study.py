"""`cosmogain study`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cosmogain.cli.options import Verbose
from cosmogain.common.files import to_json


def study(
    file_or_name: Annotated[str, Argument(help="A study file, or a built-in study such as quickstart.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where results and chains go. By default results/NAME.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace results in DIR that differ from these.")
    ] = False,
    json: Annotated[bool, Option("--json", help="Print results.json in place of the answer.")] = False,
    verbose: Verbose = False,
) -> None:
    """Fit models, measure what data add, and test whether they agree. Runs under mpiexec too."""
    from cosmogain.common.mpi import is_first_rank
    from cosmogain.report.terminal.study import describe
    from cosmogain.study.run import run_with_report

    folder = out or Path("results", Path(file_or_name).stem)
    results, report = run_with_report(file_or_name, folder, overwrite=overwrite, progress=True)
    if is_first_rank():
        typer.echo(to_json(results) if json else describe(report, folder, verbose=verbose))
        if report.failed:
            raise typer.Exit(1)
