"""A study's results as plain text."""

from pathlib import Path

from cosmogain.report.tables.sheet import Footnotes, Row, as_text
from cosmogain.report.tables.study import annotated, failures, sections
from cosmogain.report.terminal.text import one_line, paragraph, printable

__all__ = ["describe", "failures"]


def describe(results: Row, folder: Path) -> str:
    notes, blocks, explained = Footnotes(), [], set()
    for part, sheets in sections(annotated(results)):
        if title := one_line(part):
            blocks.append(f"{title}\n{'=' * min(len(title), 110)}")
        for sheet in sheets:
            blocks += [sheet.title, as_text(sheet, notes)]
            if sheet.name not in explained:
                blocks.append(paragraph(sheet.key))
                explained.add(sheet.name)
    if notes.letters:
        lines = (paragraph(remark, f"  [{letter}] ") for remark, letter in notes.letters.items())
        blocks.append("\n".join(["Notes", *lines]))
    if failed := len(failures(results)):
        blocks.append(f"Failed: {failed} row{'s' * (failed > 1)}. The notes say why.")
    page = f"\nThe report is {folder / 'report.html'}" if "report" in results else ""
    return printable("\n\n".join([*blocks, f"Results and chains are in {folder}{page}"]))
