"""The hooks that turn pages written for a code host into a site that loads nothing from outside."""

import base64
import html
import logging
import os
import re
import shutil
import tomllib
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
_OUTSIDE = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md", "CHANGELOG.md": "changelog.md"}
_LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\((?!https?:)([\w./-]+)(#[^)]*)?\)")
_FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
_log = logging.getLogger("mkdocs.hooks")
_package = TemporaryDirectory()


@event_priority(100)
def on_config(config: MkDocsConfig) -> None:
    """Give mkdocstrings the package as it is installed, in one folder. In the repository it has several."""
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["package-dir"]
    for name, folder in folders.items():
        shutil.copytree(ROOT / folder, Path(_package.name, *name.split(".")), dirs_exist_ok=True)
    config.plugins["mkdocstrings"].config["handlers"]["python"]["paths"] = [_package.name]


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the pages at the repository's top and one for each notebook, and lead every link into the site."""
    add = partial(_put, files, config)
    for source in [*(ROOT / name for name in _OUTSIDE), *DOCS.rglob("*.md"), *DOCS.rglob("*.ipynb")]:
        text = _notebook(source, add) if source.suffix == ".ipynb" else source.read_text("utf-8")
        add(_address(source), _LINK.sub(partial(_link, source, add), text))


def _put(files: Files, config: MkDocsConfig, address: str, content: str | bytes) -> None:
    if old := files.get_file_from_path(address):
        files.remove(old)
    files.append(File.generated(config, address, content=content))


def _address(path: Path) -> str:
    """Where a file of the repository is in the site. Source files are shown as plain text."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix().replace(".ipynb", ".md")
    name = path.relative_to(ROOT).as_posix()
    return _OUTSIDE.get(name, f"source/{name.lstrip('.')}.txt")


def _link(source: Path, add: "partial[None]", link: re.Match[str]) -> str:
    text, name, anchor = link.groups("")
    target = (source.parent / name).resolve()
    if target.is_dir():
        return text
    if not target.exists():  # MkDocs reports it
        return link[0]
    if (address := _address(target)).startswith("source/"):
        add(address, target.read_bytes())
    return f"[{text}]({os.path.relpath(address, Path(_address(source)).parent)}{anchor})"


def _notebook(path: Path, add: "partial[None]") -> str:
    """A notebook as Markdown, with the outputs that it holds. The tests run it, and the build does not."""
    parts = []
    for number, cell in enumerate(nbformat.read(path, as_version=4).cells):
        parts.append(cell.source if cell.cell_type == "markdown" else f"```python\n{cell.source}\n```")
        for output in cell.get("outputs", ()):
            data = output.get("data") or {"text/plain": output.text}
            if "image/png" in data:
                name = f"{path.stem}-{number}.png"
                add(f"{path.parent.relative_to(DOCS).as_posix()}/{name}", base64.b64decode(data["image/png"]))
                parts.append(f'<img class="output" alt="The figure that the code above draws" src="{name}">')
            else:
                shown = data.get("text/html") or f"<pre>{html.escape(data['text/plain'])}</pre>"
                parts.append(f'<div class="output">{shown.replace(" border=", " data-border=")}</div>')
    return "\n\n".join([*parts, f'<a href="{path.name}" download>Download this notebook</a>'])


def on_page_content(content: str, page: Page, **_: object) -> str:
    """Typeset the equations as MathML, which browsers draw with no script."""

    def typeset(formula: re.Match[str]) -> str:
        tag, latex = formula[1], html.unescape(formula[2])
        mathml = convert(latex, display="block" if tag == "div" else "inline")
        if unknown := re.search(r"\\[a-zA-Z]+|<mi>&</mi>", mathml):
            _log.warning("%s: cannot typeset %s in %s", page.file.src_uri, unknown[0], latex)
        return f'<{tag} class="formula">{mathml}</{tag}>'

    return _FORMULA.sub(typeset, content)
