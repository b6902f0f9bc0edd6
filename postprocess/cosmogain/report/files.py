"""The files of a study's report: tables, figures and the page."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from cosmogain.common.files import write_text
from cosmogain.report.document import Report
from cosmogain.report.figures.canvas import save
from cosmogain.report.html.page import as_html
from cosmogain.report.tables.latex import as_figures, as_latex
from cosmogain.report.tables.sheet import as_csv

PAGE, _CITATIONS, _CAPTIONS = "report.html", "report/citations.bib", "report/figures.tex"


def report_files(report: Report) -> list[str]:
    """Everything that `figure_jobs` and `write_page` write, relative to the study's folder."""
    return [
        PAGE,
        *(f"report/{sheet.name}.{suffix}" for sheet in report.sheets for suffix in ("csv", "tex")),
        *(f"report/{plot.name}.{suffix}" for plot in report.plots for suffix in ("pdf", "png")),
        *([_CAPTIONS] if report.plots else []),
        *([_CITATIONS] if report.provenance.citations else []),
    ]


def figure_jobs(report: Report, folder: Path) -> list[Callable[[], None]]:
    """Each writes one figure. The list is the same on every rank."""
    return [
        partial(save, partial(plot.kind.draw, plot), folder / "report" / plot.name) for plot in report.plots
    ]


def write_page(report: Report, folder: Path) -> None:
    """Write the tables, and the page, which holds the figures that the jobs have written."""
    by_part = [(section.part, sheet) for section in report.sections() for sheet in section.sheets]
    for whole in report.sheets:
        write_text(folder / f"report/{whole.name}.csv", as_csv(whole))
        latex = as_latex((part, sheet) for part, sheet in by_part if sheet.name == whole.name)
        write_text(folder / f"report/{whole.name}.tex", latex)
    if report.plots:
        write_text(folder / _CAPTIONS, as_figures(report.plots))
    if report.provenance.citations:
        write_text(folder / _CITATIONS, report.provenance.bibliography)
    images = {plot.name: (folder / f"report/{plot.name}.png").read_bytes() for plot in report.plots}
    write_text(folder / PAGE, as_html(report, images))
