"""A study as one HTML page, which runs no script and loads nothing."""

import base64
import json
from collections.abc import Mapping
from importlib.resources import files

from cosmogain.common.files import to_json
from cosmogain.report.document import Report
from cosmogain.report.tables.sheet import Footnotes, cells, typeset
from cosmogain.report.terminal.text import one_line, printable


def as_html(report: Report, images: Mapping[str, bytes]) -> str:
    """Fill page.html, in which all text is escaped. `images` has each plot's PNG by its name."""
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=_as_line, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        about=report.provenance,
        failed=report.failed,
        sections=[*report.sections()],
        images={name: base64.b64encode(png).decode() for name, png in images.items()},
        study=json.dumps(json.loads(to_json(report.provenance.study)), indent=2, ensure_ascii=False),
        Footnotes=Footnotes,
        cells=cells,
        typeset=typeset,
        verbatim=lambda text: printable(text.expandtabs(2)),
    )


def _as_line(value: object) -> object:
    """Text without line ends and control characters, unless it is HTML already."""
    return one_line(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
