"""`cosmogain data`."""

from typing import Annotated

import typer

app = typer.Typer(help="The surveys' files.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
def list_data_sets() -> None:
    """Show each data set, its citation, and whether it is here."""
    from cosmogain.data.registry import data_sets, home
    from cosmogain.report.terminal.text import table

    rows = [
        (name, "missing" if entry.missing(home()) else "here", entry.citation)
        for name, entry in data_sets().items()
    ]
    typer.echo(f"In {home()}:\n{table(rows)}")


@app.command()
def fetch(
    names: Annotated[list[str] | None, typer.Argument(help="Data sets. By default, all.")] = None,
) -> None:
    """Download data sets ahead of time, into COSMOGAIN_DATA if that is set, and check their checksums."""
    from cosmogain.data.registry import data_set, data_sets, home

    for entry in [data_set(name.lower()) for name in names or data_sets()]:
        entry.fetch(home())
        typer.echo(f"{entry.name} is in {home() / entry.name}")
