"""BibTeX for `cobaya-bib`."""

import re

from cosmogain.data import FOLDER


def bibtex(description: str | None) -> str:
    r"""The entries that a description cites with \cite."""
    cited = {key for keys in re.findall(r"\\cite\{(.*?)\}", description or "") for key in keys.split(",")}
    entries = (FOLDER / "citations.bib").read_text(encoding="utf-8").strip().split("\n\n")
    return "\n\n".join(entry for entry in entries if re.split(r"[{,]", entry)[1] in cited)
