"""A study as one HTML page, which runs no script and loads nothing."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from cosmogain.report.figures.study import CAPTIONS, Plot
from cosmogain.report.tables.sheet import Cell, Footnotes, Row, Sheet, cells, typeset
from cosmogain.report.tables.study import failures, sections
from cosmogain.report.terminal.text import one_line, printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; --ink: #1c1e21; --faint: #555b63; --paper: #fff; --tint: #f3f5f7;
  --rule: #c9ced4; --link: #005f96; --bad: #a33d00 }
@media screen and (prefers-color-scheme: dark) { :root { --ink: #e4e6e9; --faint: #a9b0b8; --paper: #16181b;
  --tint: #212429; --rule: #454b53; --link: #6fc0f0; --bad: #ffa866 } }
body { max-width: 80rem; margin: 0 auto; padding: 1rem 1rem 4rem; font: 1rem/1.5 system-ui, sans-serif;
  color: var(--ink); background: var(--paper); overflow-wrap: anywhere }
h1, h2, h3 { line-height: 1.25 }
h2 { margin-top: 2.5rem; padding-bottom: .3rem; border-bottom: 1px solid var(--rule) }
h3 { margin: 2rem 0 .5rem; font-size: 1.05rem }
p, li, figcaption { max-width: 50rem }
a { color: var(--link) }
nav { display: flex; flex-wrap: wrap; gap: .3rem 1.3rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; border-block: 2px solid var(--rule); font-size: .875rem;
  font-variant-numeric: tabular-nums }
th, td { padding: .25rem .5rem; text-align: left; vertical-align: baseline; white-space: nowrap }
thead { border-bottom: 1px solid var(--rule) }
th.group { text-align: center; border-bottom: 1px solid var(--rule); border-inline: .6rem solid var(--paper) }
tbody tr:nth-child(even) { background: var(--tint) }
tr.block { border-top: 1px solid var(--faint) }
td.long { min-width: 15rem; max-width: 26rem; white-space: normal }
.number { text-align: right }
sup { line-height: 0 }
sup a { padding-left: .15em; text-decoration: none }
.small { color: var(--faint); font-size: .85rem }
.notes { margin: .4rem 0; padding: 0; list-style: none }
.notes li { margin: .15rem 0 }
.notes li:target { color: var(--ink); background: var(--tint) }
.failed { color: var(--bad); font-weight: 600 }
.figures { display: flex; flex-wrap: wrap; gap: 2rem 1.5rem; margin-top: 2rem }
figure { width: 39rem; max-width: 100%; margin: 0; break-inside: avoid }
figure img { display: block; width: 100%; border-radius: 4px }
figure.contours { width: 25rem }
figcaption { margin-top: .4rem }
pre { padding: .7rem; background: var(--tint); font-size: .8rem; white-space: pre-wrap }
summary { margin: .5rem 0; cursor: pointer }
"""


def as_html(results: Row, plots: Sequence[Plot], images: Mapping[str, bytes]) -> str:
    """From `annotated` results, and each plot's PNG by its name."""
    found = [(*section, f"s{index}") for index, section in enumerate(sections(results))]
    links, body = [], []
    for part, sheets, anchor in found:
        is_ranking = sheets[0].name == "ranking"
        title = "Ranking" if is_ranking else part or "Results"
        links.append(f'<a href="#{anchor}">{_text(title)}</a>')
        shown = [plot for plot in plots if plot.part == part and (plot.kind == "ranking") == is_ranking]
        body += [
            f'<section id="{anchor}"><h2>{_text(title)}</h2>',
            *(_table(sheet, f"{anchor}-{sheet.name}") for sheet in sheets),
            '<div class="figures">',
            *(_figure(plot, images[plot.name]) for plot in shown),
            "</div></section>",
        ]
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<link rel="icon" href="data:,">',
            f"<title>{_text(results['name'])}: a cosmogain study</title><style>{_STYLE}</style></head><body>",
            f"<header><h1>{_text(results['name'])}</h1>",
            f'<nav>{" ".join(links)} <a href="#record">Record</a></nav>',
            *_summary(results),
            "</header><main>",
            *body,
            *_record(results),
            "</main></body></html>\n",
        ]
    )


def _text(text: object) -> str:
    return escape(one_line(str(text)))


def _list(items: Iterable[str], css: str) -> str:
    lines = "".join(f"<li>{_text(item)}</li>" for item in items)
    return f'<ul class="{css}">{lines}</ul>' if lines else ""


def _summary(results: Row) -> list[str]:
    lines = [f"<p>{_text(results['description'])}</p>"] if results.get("description") else []
    if failed := len(failures(results)):
        lines.append(f'<p class="failed">Failed: {failed} row{"s" * (failed > 1)}. The tables say why.</p>')
    if results["approximations"]:
        lines += ["<p>These results rest on approximations:</p>", _list(results["approximations"], "small")]
    return lines


def _table(sheet: Sheet, anchor: str) -> str:
    def line(tag: str, row: list[Cell], starts_block: bool = False) -> str:
        pairs = zip(row, sheet.columns, strict=True)
        opening = '<tr class="block">' if starts_block else "<tr>"
        return f"{opening}{''.join(_cell(tag, cell, column.numeric, anchor) for cell, column in pairs)}</tr>"

    notes, breaks = Footnotes(), sheet.breaks()
    titles, *rows = cells(sheet, notes)
    groups = "".join(
        f'<th class="group" colspan="{span}">{name}</th>' if name else f'<td colspan="{span}"></td>'
        for name, span in sheet.groups()
    )
    return "\n".join(
        [
            f'<h3>{_text(sheet.title)}</h3><div class="scroll" tabindex="0"><table class="{sheet.name}">',
            f"<thead>{groups and f'<tr>{groups}</tr>'}{line('th', titles)}</thead><tbody>",
            *(line("td", row, index in breaks) for index, row in enumerate(rows)),
            f'</tbody></table></div><p class="small">{_text(sheet.key)}',
            f'{_links(sheet.name, CSV="csv", LaTeX="tex")}</p><ul class="notes small">',
            *(
                f'<li id="{anchor}-{letter}"><sup>{letter}</sup> {_text(remark)}</li>'
                for remark, letter in notes.letters.items()
            ),
            "</ul>",
        ]
    )


def _cell(tag: str, cell: Cell, numeric: bool, anchor: str) -> str:
    marks = ",".join(f'<a href="#{anchor}-{mark}">{mark}</a>' for mark in cell.marks.split(",") if mark)
    if numeric:
        css, text = "number failed" if cell.text == "failed" else "number", typeset(cell.text)
    else:
        css, text = "long" if len(cell.text) > 36 else "label", cell.text
    return f'<{tag} class="{css}">{escape(text)}{marks and f"<sup>{marks}</sup>"}</{tag}>'


def _links(name: str, **suffixes: str) -> str:
    return " · ".join(f'<a href="report/{name}.{suffix}">{title}</a>' for title, suffix in suffixes.items())


def _figure(plot: Plot, png: bytes) -> str:
    notes = f"<details><summary>Notes</summary>{_list(plot.notes, 'notes')}</details>" if plot.notes else ""
    return (
        f'<figure class="{plot.kind}"><img alt="{_text(plot.title)}" '
        f'src="data:image/png;base64,{base64.b64encode(png).decode()}"><figcaption class="small">'
        f"{_text(CAPTIONS[plot.kind])} {_links(plot.name, PDF='pdf', PNG='png')}"
        f"{notes}</figcaption></figure>"
    )


def _record(results: Row) -> list[str]:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    lines = [
        '<section id="record"><h2>Record</h2>',
        f"<p>Seed {_text(results['seed'])}. Computed with {_text(versions)}.</p>",
    ]
    if data := results.get("data"):
        sums = "\n".join(f"{entry['sha256']}  {entry['file']}" for entry in data)
        lines.append(f"<h3>Data files, by SHA-256</h3>{_verbatim(sums)}")
    if citations := results.get("citations"):
        lines.append(f"<h3>Citations</h3><p>{_links('citations', BibTeX='bib')}</p>")
        lines.append(_folded(f"Entries: {len(citations)}", bibliography(citations)))
    study = json.dumps(results["study"], indent=2, ensure_ascii=False)
    return [*lines, "<h3>Input</h3>", _folded("The study", study), "</section>"]


def bibliography(citations: Iterable[str]) -> str:
    return "\n\n".join(entry.strip() for entry in citations) + "\n"


def _verbatim(text: str) -> str:
    return f"<pre>{escape(printable(text.expandtabs(2)))}</pre>"


def _folded(summary: str, text: str) -> str:
    return f"<details><summary>{summary}</summary>{_verbatim(text)}</details>"
