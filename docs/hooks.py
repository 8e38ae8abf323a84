"""What MkDocs adds to the pages here: the README and its neighbours, and the API reference."""

import ast
import pkgutil
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "LICENSE": "licence.md"}
PREAMBLE = """Examples assume `jax`, `jax.numpy as jnp`, `numpy as np`, jaxdr's packages under their
own names, `key = jax.random.key(0)`, and the other names of the module that they belong to.
"""
DOWNLOADS = ("notebooks/*.ipynb", "experiments/**/*.toml")


def on_config(config: MkDocsConfig) -> None:
    """List the reference in the navigation: the first tier, then a section for each package."""
    sections: dict[str, list] = {}
    first = [{title: address} for title, address, _ in _essentials()]
    for module, _ in _reference("jaxdr"):
        sections.setdefault(".".join(module.split(".")[:2]), []).append({module: _address(module)})
    entries = [pages[0] if len(pages) == 1 else {name: pages} for name, pages in sections.items()]
    config.nav.insert(-1, {"API reference": [{"Essentials": first}, *entries]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the files that lie outside docs/, and a page for each public module."""
    pages = {address: (ROOT / name).read_text(encoding="utf-8") for name, address in PAGES.items()}
    pages |= {_address(module): text for module, text in _reference("jaxdr")}
    pages |= {address: text for _, address, text in _essentials()}
    for address, text in pages.items():
        files.append(File.generated(config, address, content=text))
    for path in (path for pattern in DOWNLOADS for path in ROOT.glob(pattern)):
        address = path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, address, abs_src_path=str(path)))


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Links are written for the repository. On the site, its root and docs/ are one folder."""
    folder = "docs/" if page.file.src_uri in PAGES.values() else "../"

    def moved(link: re.Match) -> str:
        target = link[1].removeprefix(folder)
        return f"]({PAGES.get(target, target)}"

    return re.sub(r"\]\(([^)#\s]+)", moved, markdown)


class Reading(griffe.Extension):
    """Corrections to how Griffe reads the source."""

    def on_class_instance(self, *, cls: griffe.Class, **_: Any) -> None:
        """A `pytree` is a dataclass."""
        for decorator in cls.decorators:
            if str(decorator.value) == "pytree":
                decorator.value = griffe.ExprName("dataclasses.dataclass")

    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: Any) -> None:
        """A bare `ClassVar` is no argument of its dataclass."""
        if str(attr.annotation) == "ClassVar":
            attr.labels.discard("instance-attribute")

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Doctests are shown as code only under the plural heading."""
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^Example:$", "Examples:", obj.docstring.value)


def _essentials() -> Iterator[tuple[str, str, str]]:
    """The title, the address and the text of each page of the first tier."""
    for title, names in tomllib.loads((ROOT / "docs/essentials.toml").read_text("utf-8")).items():
        entries = (
            f"::: {_defined(name)}\n    options:\n      heading: {name}\n      toc_label: {name}\n"
            for name in names.split()
        )
        address = f"api/essentials-{title.split()[0].lower()}.md"
        yield title, address, "\n".join([f"# {title}\n", PREAMBLE, *entries])


def _defined(name: str) -> str:
    """Where a public name is defined."""
    module, _, own = f"jaxdr.{name}".rpartition(".")
    value = pkgutil.resolve_name(f"{module}:{own}")
    return f"{value.__module__}.{value.__name__}"


def _reference(module: str) -> Iterator[tuple[str, str]]:
    """The page of a module, then those of the modules that its stub exports."""
    stub = ROOT.joinpath(*module.split("."), "__init__.pyi")
    title = f"# {module}\n\n::: {module}\n    options:\n      show_root_heading: false\n"
    title += "      show_root_toc_entry: false\n"
    if not stub.is_file():
        yield module, title
        return
    lines = [n for n in ast.parse(stub.read_text("utf-8")).body if isinstance(n, ast.ImportFrom)]
    exports = [(line.module, alias.name) for line in lines for alias in line.names]
    inner = [f"{module}.{name}" for source, name in exports if not source]
    links = "".join(f"- [{name}]({name}.md)\n" for name in inner)
    # Functions, then classes, then constants.
    exports.sort(key=lambda export: (export[1][0].isupper(), export[1].isupper(), export[1]))
    members = "".join(f"::: {module}.{source}.{name}\n\n" for source, name in exports if source)
    yield module, f"{title}      members: false\n\n{links}\n{members}"
    for name in inner:
        yield from _reference(name)


def _address(module: str) -> str:
    return f"api/{module}.md"
