"""The entry point. Each command imports what it needs when it runs, so that --help is quick."""

import sys

import typer

from cosmogain.cli import data, probe
from cosmogain.cli.bayes import bayes
from cosmogain.cli.concordance import concordance
from cosmogain.cli.evidence import evidence
from cosmogain.cli.forecast import forecast
from cosmogain.cli.gain import gain
from cosmogain.cli.study import study
from cosmogain.cli.user_code import WorkingDirectory, model_failure
from cosmogain.common.errors import InputError
from cosmogain.common.mpi import SharedError, ending_together, launched_world
from cosmogain.common.options import as_flags

_BAD_USAGE = 2

app = typer.Typer(
    help="How many bits a data set adds, whether data prefer a model, and whether data sets agree.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(gain)
app.command()(evidence)
app.command()(bayes)
app.command()(concordance)
app.command()(study)
app.command()(forecast)
app.add_typer(probe.app, name="probe")
app.add_typer(data.app, name="data")


@app.callback()
def _start(context: typer.Context) -> None:
    context.with_resource(as_flags())


def main() -> None:
    """Run a command, and print bad input or a failure of the user's model as one line."""
    # A likelihood's module may be in the current folder. Last, it hides nothing.
    sys.meta_path.append(WorkingDirectory())
    try:
        _run_on_this_rank()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        if failure := model_failure(error):
            sys.exit(f"Error: {failure}")
        raise


def _run_on_this_rank() -> None:
    """Run the command so that an error on one MPI rank ends all of them."""
    # MPI starts first: the others would wait for ever for a rank that ended before it had joined them.
    world = launched_world() if sys.argv[1:2] == ["study"] else None
    with ending_together(world, SharedError, SystemExit):
        try:
            app()
        except SystemExit as ended:
            if world is not None and ended.code == _BAD_USAGE:
                raise InputError("Its arguments are wrong.") from None
            raise
