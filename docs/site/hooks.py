"""MkDocs hooks that make a site of pages which are written to be read on a code host."""

import posixpath
import re
import shutil
import tomllib
from pathlib import Path

from mkdocs.plugins import event_priority
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
LINK = re.compile(r"\[([^\]]*)\]\((?!\w+:|#)([^)#]+)(#[^)]*)?\)")
FOR_A_CODE_HOST = "The built site fills this page in from the docstrings. "


@event_priority(100)  # before mkdocstrings reads its paths
def on_config(config):
    """Lay the source out as it is installed, which is how mkdocstrings looks for it."""
    copy = ROOT / "build" / "reference"
    shutil.rmtree(copy, ignore_errors=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for package, folder in project["tool"]["setuptools"]["package-dir"].items():
        target = copy.joinpath(*package.split("."))
        shutil.copytree(ROOT / folder, target, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "bayeszoo" / "__init__.py").touch()


def on_files(files, config):
    """Give a page to each file outside docs/ that the manual links to."""
    linked = {
        _outside(page.src_uri, link[2])
        for page in files.documentation_pages()
        for link in LINK.finditer(page.content_string)
    }
    for name in sorted(linked - {None}):
        text = (ROOT / name).read_text(encoding="utf-8")
        if name.endswith(".md"):
            text = LINK.sub(r"\1", text)  # what it links to is not on the site
        else:
            text = f"# {name}\n\n````{Path(name).suffix[1:]}\n{text}````\n"
        files.append(File.generated(config, _page_of(name), content=text))


def on_page_markdown(markdown, page, config, files):
    def redirect(link):
        name = _outside(page.file.src_uri, link[2])
        if name is None:
            return link[0]
        path = "../" * page.file.src_uri.count("/") + _page_of(name)
        return f"[{link[1]}]({path}{link[3] or ''})"

    markdown = LINK.sub(redirect, markdown).replace(FOR_A_CODE_HOST, "")
    markdown = re.sub(r"^\|.*", _unescape_bars, markdown, flags=re.M)
    return re.sub(r"^```mermaid\ngraph LR\n(.*?)^```", _as_arrows, markdown, flags=re.M | re.S)


def _outside(page, target):
    """The path in the repository of a link's target, if that is a file outside docs/."""
    name = posixpath.normpath(posixpath.join("docs", posixpath.dirname(page), target))
    return name if not name.startswith("docs/") and (ROOT / name).is_file() else None


def _page_of(name):
    return f"repository/{name.removesuffix('.md')}.md"


def _unescape_bars(row):
    """In a table, a code host needs a backslash before a bar in code. Here it would show."""
    return re.sub(r"`[^`]*`", lambda code: code[0].replace(r"\|", "|"), row[0])


def _as_arrows(graph):
    """A Mermaid graph as text, since the theme would fetch a script to draw it."""
    lines = graph[1].replace(" & ", ", ").replace("-->", "→").replace("y([y])", "y").splitlines()
    return "\n".join(["```text", *map(str.strip, lines), "```"])
