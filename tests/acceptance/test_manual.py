"""The manual's examples run, and nothing that a user can type is missing from it."""

import re
from typing import get_args

import pytest
import typer

import cartage_core
import cartage_dagster
from cartage_core.cli.cartage import app
from cartage_core.codes import ErrorCode, RejectCode
from cartage_core.pipelines.commands.schema import schemas
from cartage_core.results import Reject, RunResult
from tests.support.guides import FENCE, run_guide
from tests.support.needs import REPOSITORY

PAGES = {path: path.read_text() for path in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]}
MANUAL = "\n".join(PAGES.values())
INDEX = REPOSITORY / "docs/README.md"


@pytest.mark.parametrize(
    "page",
    [
        "docs/reference/children",
        "docs/reference/pipelines",
        "docs/reference/profile",
        "docs/reference/reconcile",
        "docs/reference/rejects",
        "docs/guides/warehouse",
        "docs/reference/testing",
    ],
)
def test_examples(page, tmp_path):
    run_guide(f"{page}.md", tmp_path)


def commands(command, name="cartage"):
    yield name, [flag for param in command.params for flag in param.opts + param.secondary_opts if flag[0] == "-"]
    for child_name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {child_name}")


def described(name):
    """The table row of a command, and the sections that are headed by it or show it."""
    rows = re.findall(rf"^\| `{name}\b.*", MANUAL, re.MULTILINE)
    sections = [
        part
        for part in re.split(r"^(?=#+ )", MANUAL, flags=re.MULTILINE)
        if name in part and "| `cartage init" not in part
    ]
    return "\n".join([*rows, *sections, PAGES[REPOSITORY / "docs/reference/cli.md"] if name == "cartage" else ""])


@pytest.mark.parametrize(("name", "flags"), list(commands(typer.main.get_command(app))))
def test_every_command_and_option_is_documented(name, flags):
    assert name in MANUAL
    text = described(name) + " -e"
    assert [flag for flag in flags if not re.search(rf"(?<![\w-]){flag}(?![\w-])", text)] == []


def keys(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", {})
        for value in schema.values():
            yield from keys(value)
    elif isinstance(schema, list):
        for item in schema:
            yield from keys(item)


def test_every_key_and_public_name_is_documented():
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", MANUAL))))
    names = {
        *keys(schemas()),
        *RunResult().to_dict(),
        *Reject("", "").to_dict(),
        *cartage_core.__all__,
        *cartage_dagster.__all__,
    }
    assert sorted(names - quoted) == []


def anchors(text):
    """As GitHub makes them. A comment in an example is no heading."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(path, text):
    for link in re.findall(r'(?:\]\(|src=")(?!https?://)([^)"]*)', FENCE.sub("", text)):
        file, _, anchor = link.partition("#")
        target = (path.parent / file).resolve() if file else path
        if not target.exists() or (anchor and anchor not in anchors(PAGES.get(target, ""))):
            yield f"{path.name}: {link}"


def test_every_link_and_anchor_resolves():
    assert [link for path, text in PAGES.items() for link in broken_links(path, text)] == []


def test_a_broken_link_is_noticed():
    text = '[a](#guides) [b](#gone) [c](reference/cli.md#commands) [d](reference/cli.md#gone) <img src="gone.png">'
    assert list(broken_links(INDEX, text)) == [
        "README.md: #gone",
        "README.md: reference/cli.md#gone",
        "README.md: gone.png",
    ]


def test_the_index_lists_every_page():
    pages = [path.relative_to(INDEX.parent) for path in PAGES if path.name != "README.md"]
    assert [page for page in pages if f"({page})" not in PAGES[INDEX]] == []


def test_the_pages_that_code_and_templates_name_exist():
    kinds = ("py", "j2", "yaml", "toml", "md")
    files = [REPOSITORY / "build.yaml", *(file for kind in kinds for file in REPOSITORY.glob(f"cartage_*/**/*.{kind}"))]
    named = {page for file in files for page in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}
    assert named
    assert [page for page in named if REPOSITORY / page not in PAGES] == []


def test_every_code_is_documented():
    listed = re.findall(
        r"`(\w+)`", "".join(re.findall(r"^\| (`.*?) \|", PAGES[REPOSITORY / "docs/reference/errors.md"], re.M))
    )
    assert sorted(listed) == sorted([*get_args(ErrorCode), *get_args(RejectCode)])
