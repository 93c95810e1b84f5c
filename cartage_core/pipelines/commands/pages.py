"""HTML pages: one file each, which needs no network, runs no script, and in which all text stays text."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cartage_core.storage.atomic import Replacement


def write_page(template: str, facts: Mapping[str, Any], path: Path, **filters: Callable[..., Any]) -> None:
    """`template` lies beside this file."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters |= {"n": "{:,}".format, **filters}
    with Replacement(path) as file:
        file.write(pages.get_template(template).render(facts).encode(errors="replace"))
