"""Numbers, tables and paragraphs as plain text, which stays the same in a terminal and in a log file."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from cosmogain.common.results import with_error as with_error
from cosmogain.stats.tension.verdict import rounded

LEAST_PROBABILITY = 1e-300
_ABSOLUTE_PATH = re.compile(r"""(?<![^\s"'(=,;`])~?(?:/[^\s/"'<>]+){2,}""")


def bits(value: float, error: float | None) -> str:
    """A value ± its error in bits, to four decimals at most, since nothing smaller matters."""
    if error is not None and error < 1e-3:
        return f"{value:z.4f} ± {error:.4f} bits"
    return f"{with_error(value, error)} bits"


def systematic(error: float | None, part: float | None) -> str:
    """A sentence on the systematic part of a total error; none if that is under a tenth of it."""
    if not (error and part and part >= error / 10):
        return ""
    return f"The error is the total, of which {part:.2g} is systematic (in quadrature)."


def sigmas(value: float, error: float, systematic: float = 0.0, *, limit: bool = False) -> str:
    """A significance with its total error, and the systematic part of that; or a lower limit."""
    if limit:
        return f"> {rounded(value)}σ"
    places = 2 if error < 0.3 else 1
    part = f" ({systematic:.{places}f} systematic)" if systematic >= 0.05 else ""
    return f"{rounded(value, places)} ± {max(error, 0.01):.{places}f}σ{part}"


def probability(p: float) -> str:
    """A p-value, to two digits."""
    return f"{p:.2g}" if p >= 1e-3 else f"{p:.1e}" if p > LEAST_PROBABILITY else f"< {LEAST_PROBABILITY}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Indented columns. Each row has the same number of cells."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(("  " + "   ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


def paragraph(text: str, first: str = "  ") -> str:
    """Wrapped to the terminal, and indented by the length of `first`, which starts it."""
    width = min(max(shutil.get_terminal_size((110, 0)).columns, 60), 110)
    return textwrap.fill(
        text,
        width,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def opening(findings: Mapping[str, Sequence[str]]) -> str:
    """The findings, each from a new line: as a list under its title, if they have titles."""
    blocks = (
        [paragraph(title, ""), *(_tied(text, "  • ") for text in texts)]
        if title
        else [_tied(text, "") for text in texts]
        for title, texts in findings.items()
    )
    return printable("\n\n".join(map("\n".join, filter(None, blocks))))


def _tied(sentence: str, first: str) -> str:
    """A sentence on lines that do not break within "ln Z = 1 ± 2"."""
    tied = re.sub(r"(?<=\bln) | (?=[=±] |\[)|(?<= [=±]) ", "\N{NO-BREAK SPACE}", sentence)
    return paragraph(tied, first).replace("\N{NO-BREAK SPACE}", " ")


def answer(sections: Iterable[str], notes: Sequence[str]) -> str:
    """A command's whole answer: the sections that are not empty, and then a list of notes."""
    listed = "\n".join(["Notes", *(paragraph(note, "  - ") for note in notes)]) if notes else ""
    return printable("\n\n".join(filter(None, [*sections, listed])))


def printable(text: str) -> str:
    """The text without control characters, by which a name in a file could drive the terminal."""
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)


def without_folders(text: str) -> str:
    """With each absolute path cut to its file, and to its own folder too if that is no user's home."""
    return _ABSOLUTE_PATH.sub(lambda path: last_of(path[0]), text)


def last_of(path: str) -> str:
    """The end of an absolute path."""
    parts = path.rstrip("/").split("/")
    return "/".join(parts[-2 if len(parts) > 4 else -1 :])


def one_line(text: str) -> str:
    """Printable, with one space for each run of spaces and line ends."""
    return printable(" ".join(text.split()))
