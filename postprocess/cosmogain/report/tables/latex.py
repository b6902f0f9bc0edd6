"""Tables and captions for pdflatex, in plain ASCII, so that they need no font or input encoding."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from cosmogain.report.figures.plot import Plot
from cosmogain.report.tables.sheet import Cell, Footnotes, R, Sheet, cells, typeset, wrapped
from cosmogain.report.terminal.text import one_line, without_folders

_OPENING = r"""% Compile this file alone, or \input it in a document that loads booktabs and graphicx.
\expandafter\ifx\csname @notprerr\endcsname\documentclass
  \def\cosmogainstart{}\def\cosmogainstop{}
\else
  \def\cosmogainstart{\documentclass{article}\usepackage[margin=15mm]{geometry}%
    \usepackage{booktabs,graphicx}\begin{document}}
  \def\cosmogainstop{\end{document}}
\fi
\cosmogainstart
"""
_MAY_BREAK = r"\hspace{0pt plus 1pt}"
_PAGE_LINES = 46
_NOTE_WIDTH, _LONGEST_NOTE = 120, 1500
_MATH = {
    **{"±": r"\pm", "−": "-", "×": r"\times", "·": r"\cdot", "⟨": r"\langle", "⟩": r"\rangle"},
    **{"<": "<", ">": ">", "|": "|", "≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "≠": r"\neq"},
    **{"∼": r"\sim", "∞": r"\infty", "→": r"\to", "∂": r"\partial", "ℓ": r"\ell", "√": r"\surd"},
    **{"°": r"^\circ", "′": "'", "″": "''", "⊙": r"\odot", "☉": r"\odot", "ς": r"\varsigma"},
    **{"λ": r"\lambda", "Λ": r"\Lambda", "ο": "o", "$": r"\mathdollar"},
    **{letter: "\\" + unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικμνξπρστυφχψω"},
    **{letter: "\\" + unicodedata.name(letter).split()[-1].title() for letter in "ΓΔΘΞΠΣΥΦΨΩ"},
}
_TEXT = {
    **{character: f"\\{character}" for character in "#%&_{}"},
    # After the end of a row, a bracket or a star would be read as its option.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "`": r"\`{}", '"': r"\texttt{\char34}"},
    **{"-": "-{}", "–": "--{}", "—": "---{}", "‘": "{`}", "’": "{'}", "“": "{``}", "”": "{''}"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ł": r"\l{}", "Ł": r"\L{}"},
    **{"†": r"\dag{}", "§": r"\S{}", "⁄": "/"},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)),
    **{character: f"\\ensuremath{{{{{command}}}}}" for character, command in _MATH.items()},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}


def escape(text: str) -> str:
    """A character that pdflatex has no glyph for is printed as its code point."""
    # TeX breaks no line within a word, such as a path.
    pieces = re.split(r"(?<=\S{24})(?=\S)", unicodedata.normalize("NFC", without_folders(one_line(text))))
    return _MAY_BREAK.join("".join(map(_character, piece)) for piece in pieces)


def _character(character: str) -> str:
    """The LaTeX for one character."""
    if character in _TEXT or character.isascii():
        return _TEXT.get(character, character)
    plain = unicodedata.normalize("NFKD", character)
    if script := _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0]):
        return f"{script}{{{escape(plain)}}}"
    if len(plain) == 2 and plain[0].isascii() and plain[0].isalpha() and plain[1] in _ACCENTS:
        return f"\\{_ACCENTS[plain[1]]}{{{plain[0]}}}"
    if all(part in _TEXT or part.isascii() for part in plain):
        return escape(plain)
    return f"{{[}}U+{ord(character):04X}{{]}}{_MAY_BREAK}"


def as_latex(sheets: Iterable[tuple[str, Sheet[R]]]) -> str:
    """A float for each part's sheet, or several if it is too long for a page."""
    floats: list[str] = []
    for part, sheet in sheets:
        title = f"{part}. {sheet.heading}" if part else sheet.heading
        for page, rows in enumerate(_pages(sheet)):
            caption = f"{title}, continued." if page else f"{title}. {sheet.explanation}"
            floats.append(_float(replace(sheet, rows=rows), caption))
    return _document(floats)


def as_figures(plots: Iterable[Plot[Any]]) -> str:
    """A float for each figure's PDF, with its caption and its notes in full."""
    floats = []
    for plot in plots:
        part = f"{plot.part}: " * bool(plot.part)
        caption = _cut(" ".join([f"{part}{plot.title}.", plot.kind.caption, *plot.notes]), 2 * _LONGEST_NOTE)
        lines = [
            r"\begin{figure*}[htp]\centering",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\includegraphics{{{plot.name}.pdf}}}}",
            rf"\caption[]{{{escape(caption)}}}",
            r"\end{figure*}",
        ]
        floats.append("\n".join(lines) + "\n")
    return _document(floats)


def _document(floats: list[str]) -> str:
    """A file that compiles alone or within a paper."""
    # LaTeX holds only so many floats at a time.
    flushed = (text + "\\clearpage\n" * (index % 12 == 11) for index, text in enumerate(floats))
    return "\n".join([_OPENING, *flushed, "\\cosmogainstop\n"])


def _pages(sheet: Sheet[R]) -> Iterator[list[R]]:
    """As many rows at a time as fit on a page with their footnotes."""
    rows: list[R] = []
    lines, noted = 0, set[str]()
    for row in sheet.rows:
        remarks = set(sheet.remarks(row))
        height = max(len(wrapped(column.show(row))) for column in sheet.columns)
        if rows and lines + height + _height(noted | remarks) > _PAGE_LINES:
            yield rows
            rows, lines, noted = [], 0, set()
        rows.append(row)
        lines, noted = lines + height, noted | remarks
    yield rows


def _height(remarks: set[str]) -> int:
    """The lines that these footnotes take."""
    return sum(1 + min(len(remark), _LONGEST_NOTE) // _NOTE_WIDTH for remark in remarks)


def _float(sheet: Sheet[R], caption: str) -> str:
    """One `table*`, with its footnotes."""
    notes = Footnotes()
    titles, *rows = (
        " & ".join(_cell(cell, column.numeric) for cell, column in zip(row, sheet.columns, strict=True))
        + r" \\"
        for row in cells(sheet, notes)
    )
    for index in sheet.breaks():
        rows[index] = f"\\addlinespace\n{rows[index]}"
    lines = [
        r"\begin{table*}[htp]",
        rf"\caption[]{{{escape(caption)}}}",
        r"\smallskip\centering\small",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('lr'[column.numeric] for column in sheet.columns)}}}",
        *(r"\toprule", *_groups(sheet), titles, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\par\smallskip\raggedright\footnotesize",
        *(
            rf"\textsuperscript{{{letter}}}\,{escape(_cut(remark))}\par"
            for remark, letter in notes.letters.items()
        ),
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _cut(remark: str, most: int = _LONGEST_NOTE) -> str:
    """A remark, shortened if it is too long for a footnote."""
    return remark if len(remark) <= most else f"{remark[:most]}…"


def _groups(sheet: Sheet[R]) -> list[str]:
    """The line of headings above the titles, and the rules under them."""
    headings, rules, first = [], [], 1
    for name, span in sheet.groups():
        headings.append(rf"\multicolumn{{{span}}}{{c}}{{{escape(name)}}}")
        rules += [rf"\cmidrule(lr){{{first}-{first + span - 1}}}"] if name else []
        first += span
    return [" & ".join(headings) + r" \\", "".join(rules)] if headings else []


def _cell(cell: Cell, numeric: bool) -> str:
    """A number, or a label on as many lines as it needs."""
    marks = rf"\textsuperscript{{{','.join(cell.marks)}}}" if cell.marks else ""
    if numeric:
        # A single mark hangs in the margin, so that the digits stay in line.
        return escape(typeset(cell.text)) + (rf"\rlap{{{marks}}}" if len(cell.marks) == 1 else marks)
    lines = [escape(line) for line in wrapped(cell.text)]
    stack = r" \\ ".join(lines) + marks
    return stack if len(lines) == 1 else rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{stack}\end{{tabular}}"
