"""The files of a study's report: tables, figures and the page."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from cosmogain.common.files import write_text
from cosmogain.report.figures.study import Plot, plots
from cosmogain.report.html.page import as_html, bibliography
from cosmogain.report.tables.latex import as_latex
from cosmogain.report.tables.sheet import Row, as_csv
from cosmogain.report.tables.study import annotated, sections, sheets

_PAGE, _CITATIONS = "report.html", "report/citations.bib"


def report_files(results: Row) -> list[str]:
    """Everything that `figure_jobs` and `write_page` write, relative to the study's folder."""
    results = annotated(results)
    return [
        _PAGE,
        *(_path(sheet.name, suffix) for sheet in sheets(results) for suffix in ("csv", "tex")),
        *(_path(plot.name, suffix) for plot in plots(results) for suffix in ("pdf", "png")),
        *([_CITATIONS] if results.get("citations") else []),
    ]


def figure_jobs(results: Row, folder: Path) -> list[Callable[[], None]]:
    """Each writes one figure, and may read the study's chains. The list is the same on every rank."""
    return [partial(_write_figure, plot, folder) for plot in plots(annotated(results))]


def write_page(results: Row, folder: Path) -> None:
    """Write the tables, and the page, which holds the figures that the jobs have written."""
    results = annotated(results)
    by_part = [(part, sheet) for part, of_part in sections(results) for sheet in of_part]
    for whole in sheets(results):
        write_text(folder / _path(whole.name, "csv"), as_csv(whole))
        latex = as_latex((part, sheet) for part, sheet in by_part if sheet.name == whole.name)
        write_text(folder / _path(whole.name, "tex"), latex)
    if citations := results.get("citations"):
        write_text(folder / _CITATIONS, bibliography(citations))
    figures = plots(results)
    images = {plot.name: (folder / _path(plot.name, "png")).read_bytes() for plot in figures}
    write_text(folder / _PAGE, as_html(results, figures, images))


def _path(name: str, suffix: str) -> str:
    return f"report/{name}.{suffix}"


def _write_figure(plot: Plot, folder: Path) -> None:
    from cosmogain.report.figures import canvas, charts, plane

    if plot.kind == "contours":
        draw = partial(plane.contours, plot.title, plot.footer, plot.rows, folder)
    else:
        draw = partial(getattr(charts, plot.kind), plot.title, plot.footer, plot.rows, plot.peers)
    canvas.save(draw, folder / _path(plot.name, "pdf"), folder / _path(plot.name, "png"))
