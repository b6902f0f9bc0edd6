"""The printed answer of `cosmogain study`."""

from pathlib import Path

from cosmogain.report.document import Report
from cosmogain.report.files import PAGE
from cosmogain.report.tables.sheet import Footnotes, as_text
from cosmogain.report.terminal.text import one_line, paragraph, printable


def describe(report: Report, folder: Path) -> str:
    """The tables of each part, and then all their footnotes."""
    notes, blocks, explained = Footnotes(), [], set()
    for section in report.sections():
        if title := one_line(section.part):
            blocks.append(f"{title}\n{'=' * min(len(title), 110)}")
        for sheet in (sheet for sheet in section.sheets if any(map(sheet.in_terminal, sheet.rows))):
            blocks += [
                sheet.title,
                *(paragraph(text, "") for text in sheet.findings(sheet.rows)),
                as_text(sheet, notes),
            ]
            if sheet.name not in explained:
                blocks.append(paragraph(sheet.key))
                explained.add(sheet.name)
    if notes.letters:
        lines = (paragraph(remark, f"  [{letter}] ") for remark, letter in notes.letters.items())
        blocks.append("\n".join(["Notes", *lines]))
    if report.failed:
        blocks.append(f"Failed: {report.failed} row{'s' * (report.failed > 1)}. The notes say why.")
    blocks.append(f"Results and chains are in {folder}\nThe report is {folder / PAGE}")
    return printable("\n\n".join(blocks))
