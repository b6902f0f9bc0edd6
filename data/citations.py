"""BibTeX for `cobaya-bib` and for studies."""

import re
from collections.abc import Collection

from cosmogain.data import FOLDER


def entries(keys: Collection[str]) -> str:
    """The entries of citations.bib that have these keys."""
    known = (FOLDER / "citations.bib").read_text(encoding="utf-8").strip().split("\n\n")
    return "\n\n".join(entry for entry in known if re.split(r"[{,]", entry)[1] in keys)


def bibtex(description: str | None) -> str:
    r"""The entries that a description cites with \cite."""
    groups = re.findall(r"\\cite\{(.*?)\}", description or "")
    return entries({key.strip() for keys in groups for key in keys.split(",")})


def in_brief(bibtex: str) -> list[str]:
    """Each of our entries as its first author, year and arXiv number."""
    found = (dict(re.findall(r'(\w+) = "(.*)"', entry)) for entry in bibtex.split("\n\n") if entry)
    return [f"{_authors(entry['author'])} {entry['year']} (arXiv:{entry['eprint']})" for entry in found]


def _authors(field: str) -> str:
    """A BibTeX author list as "A", "A & B" or "A et al."."""
    surnames = [author.partition(",")[0] for author in field.split(" and ")]
    return " & ".join(surnames) if len(surnames) < 3 and "others" not in surnames else f"{surnames[0]} et al."
