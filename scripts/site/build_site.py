"""Build the manual into build/site. Any warning is an error, and no network is needed.

The pages are written for a code host. They are first copied to build/pages, with what the site needs beside
them, and Zensical builds that folder as mkdocs.yml says.
"""

import base64
import html
import os
import re
import shutil
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

import nbformat
from latex2mathml.converter import convert

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES, PACKAGE, SITE = (ROOT / "build" / name for name in ("pages", "package", "site"))
_OUTSIDE = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md", "CHANGELOG.md": "changelog.md"}
_LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\((?!https?:)([\w./-]+)(#[^)]*)?\)")
_FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def build() -> None:
    """Copy the package and the pages, run Zensical, and typeset the equations."""
    for folder in (PAGES, PACKAGE, SITE):
        if folder.exists():
            shutil.rmtree(folder)
    # mkdocstrings reads the package as it is installed, in one folder. In the repository it has several.
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["package-dir"]
    for name, source in folders.items():
        shutil.copytree(ROOT / source, PACKAGE.joinpath(*name.split(".")), dirs_exist_ok=True)
    shutil.copytree(DOCS, PAGES)
    for page in [*(ROOT / name for name in _OUTSIDE), *DOCS.rglob("*.md"), *DOCS.rglob("*.ipynb")]:
        text = _notebook(page) if page.suffix == ".ipynb" else page.read_text("utf-8")
        _add(_address(page), _LINK.sub(partial(_link, page), text).encode())
    command = [sys.executable, "-m", "zensical", "build", "--clean", "--strict"]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    # --strict lets the warnings about docstrings pass.
    if done.returncode or re.search("^(griffe|mkdocs)", done.stdout, re.MULTILINE):
        sys.exit(done.stdout)
    for page in SITE.rglob("*.html"):
        page.write_text(_FORMULA.sub(_typeset, page.read_text("utf-8")), "utf-8")
    print(f"The site is {SITE / 'index.html'}")


def _add(address: str, content: bytes) -> None:
    (PAGES / address).parent.mkdir(parents=True, exist_ok=True)
    (PAGES / address).write_bytes(content)


def _address(path: Path) -> str:
    """Where a file of the repository is in the site. Source files are shown as plain text."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix().replace(".ipynb", ".md")
    name = path.relative_to(ROOT).as_posix()
    return _OUTSIDE.get(name, f"source/{name.lstrip('.')}.txt")


def _link(source: Path, link: re.Match[str]) -> str:
    """A link within the site. A folder of the repository has no place there."""
    text, name, anchor = link.groups("")
    target = (source.parent / name).resolve()
    if target.is_dir():
        return text
    if not target.exists():  # Zensical reports it
        return link[0]
    if (address := _address(target)).startswith("source/"):
        _add(address, target.read_bytes())
    return f"[{text}]({os.path.relpath(address, Path(_address(source)).parent)}{anchor})"


def _notebook(path: Path) -> str:
    """A notebook as Markdown, with the outputs that it holds. The tests run it, and the build does not."""
    parts = []
    for number, cell in enumerate(nbformat.read(path, as_version=4).cells):
        parts.append(cell.source if cell.cell_type == "markdown" else f"```python\n{cell.source}\n```")
        for output in cell.get("outputs", ()):
            data = output.get("data") or {"text/plain": output.text}
            if "image/png" in data:
                name = f"{path.stem}-{number}.png"
                _add(_address(path.with_name(name)), base64.b64decode(data["image/png"]))
                parts.append(f'<img class="output" alt="The figure that the code above draws" src="{name}">')
            else:
                shown = data.get("text/html") or f"<pre>{html.escape(data['text/plain'])}</pre>"
                parts.append(f'<div class="output">{shown.replace(" border=", " data-border=")}</div>')
    return "\n\n".join([*parts, f'<a href="{path.name}" download>Download this notebook</a>'])


def _typeset(formula: re.Match[str]) -> str:
    """An equation as MathML, which browsers draw with no script."""
    tag, latex = formula[1], html.unescape(formula[2])
    mathml = convert(latex, display="block" if tag == "div" else "inline")
    if unknown := re.search(r"\\[a-zA-Z]+|<mi>&</mi>", mathml):
        sys.exit(f"Cannot typeset {unknown[0]} in {latex}")
    # Browsers leave no space around a function's name, as in "2 ln L".
    mathml = re.sub(r"<mi>(ln|log|exp)</mi>", r'<mo lspace="0.15em" rspace="0.15em">\1</mo>', mathml)
    return f'<{tag} class="formula">{mathml}</{tag}>'


if __name__ == "__main__":
    build()
