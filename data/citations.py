"""BibTeX for `cobaya-bib` and for studies."""

import re
from collections.abc import Collection

from cosmogain.data import FOLDER


def entries(keys: Collection[str]) -> str:
    known = (FOLDER / "citations.bib").read_text(encoding="utf-8").strip().split("\n\n")
    return "\n\n".join(entry for entry in known if re.split(r"[{,]", entry)[1] in keys)


def bibtex(description: str | None) -> str:
    r"""The entries that a description cites with \cite."""
    groups = re.findall(r"\\cite\{(.*?)\}", description or "")
    return entries({key.strip() for keys in groups for key in keys.split(",")})
