"""The `dpetl_extract`, `dpetl_transform` and `dpetl_load` blocks. They are instructions, and are never published."""

from __future__ import annotations

import datetime as dt
from pathlib import PureWindowsPath
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from cartage_core.config.package.lenient import Lenient
from cartage_core.config.yaml.model import ONE_OR_MANY, Encoding, Model, Names, Text, mistake


def inside_package(path: str) -> str:
    parsed = PureWindowsPath(path)  # it knows both kinds of separator, and drives
    if parsed.anchor or ".." in parsed.parts:
        raise mistake(f"'{path}' leads out of the package's folder", "Use a relative path without '..'.")
    return path


InnerPath = Annotated[Text, AfterValidator(inside_package)]
_Day = Annotated[dt.date, BeforeValidator(lambda value: value.date() if isinstance(value, dt.datetime) else value)]
# These go into an IMAP command unquoted.
_Word = Annotated[Text, Field(pattern=r"^[A-Za-z0-9$_.+-]+$")]
_Uids = Annotated[Text, Field(pattern=r"^[0-9*:, ]+$")]


class Commands(Lenient):
    """Command lines that a phase runs."""

    arguments: Names = Field((), description="Commands, run in order in the working directory.")
    shell: bool = Field(False, description="Run each command in a shell instead of splitting it into words.")


class Criteria(Model):
    """The search for a resource's mail, in the keys of imap-tools. All must match."""

    subject: Names | None = None
    from_: Names | None = None
    to: Names | None = None
    cc: Names | None = None
    bcc: Names | None = None
    body: Names | None = None
    text: Names | None = None
    date: _Day | None = None
    date_gte: _Day | None = None
    date_lt: _Day | None = None
    sent_date: _Day | None = None
    sent_date_gte: _Day | None = None
    sent_date_lt: _Day | None = None
    seen: bool | None = None
    answered: bool | None = None
    flagged: bool | None = None
    draft: bool | None = None
    deleted: bool | None = None
    new: Literal[True] | None = None
    old: Literal[True] | None = None
    recent: Literal[True] | None = None
    all: Literal[True] | None = None
    keyword: Annotated[tuple[_Word, ...], ONE_OR_MANY] | None = None
    no_keyword: Annotated[tuple[_Word, ...], ONE_OR_MANY] | None = None
    size_gt: int | None = Field(None, ge=0)
    size_lt: int | None = Field(None, ge=0)
    header: dict[_Word, Text] | None = None
    uid: Annotated[tuple[_Uids, ...], ONE_OR_MANY] | None = None
    gmail_label: Names | None = None


class Extract(Commands):
    """A resource's `dpetl_extract`: how its file is fetched."""

    never_ignored: ClassVar = (
        *Criteria.model_fields,
        "folder",
        "sender",
        "search",
        "sources",
        "url",
        "params",
        "query",
    )

    mode: Literal["api", "cli", "email"] | None = Field(None, description="Where the resource comes from.")
    mailbox: Text = Field("INBOX", description="The mail folder to search.")
    criteria: Annotated[Criteria, BeforeValidator(lambda value: value or {})] = Field(
        default_factory=lambda: Criteria.model_validate({}), description="What the mail must match."
    )
    enabled: bool = Field(True, description="Has an effect on the package only.")

    @property
    def fetches(self) -> bool:
        """Whether it says anything about how to fetch. If it does, it needs a `mode`."""
        return bool(self.model_fields_set - {"enabled"})


class TransformCommands(Commands):
    """The commands that take part in a resource's transform."""

    never_ignored: ClassVar = ("format", "encoding", "delimiter")

    pre_process: bool = Field(True, description="Rename, anonymize and write before the commands run.")
    path: InnerPath | None = Field(None, description="The folder where the commands leave the result.")


class Transform(Lenient):
    """A resource's `dpetl_transform`: how its output is written."""

    never_ignored: ClassVar = ("pre_process", "shell")

    path: InnerPath = Field("data", description="The output folder.")
    format: Text = Field("csv.gz", description="csv, txt, xlsx or parquet, and perhaps .gz, .bz2, .xz or .zip.")
    encoding: Encoding = Field("utf-8", description="The encoding of csv and txt output.")
    delimiter: Text = Field(",", min_length=1, max_length=1, description="The separator of csv and txt output.")
    parts: Literal["same", "union"] = Field("same", description="With union, a part may lack columns of the schema.")
    cli: TransformCommands | None = Field(None, description="Commands that make or change the output.")
    enabled: bool = Field(True, description="Has an effect on the package only.")


class Load(Lenient):
    """A package's `dpetl_load`: where it is published."""

    never_ignored: ClassVar = ("branch", "remote", "url", "host", "org", "folder", "directory", "dry_run", "push")

    repo: Text | None = Field(None, pattern=r"^[\w.-]+$", description="Without it, the current git repository.")
    owner: Text | None = Field(None, pattern=r"^[\w.-]+$", description="The user or organisation that owns 'repo'.")
    path: InnerPath | None = Field(None, description="The package's folder in the repository, from its root.")
    level: Literal["user", "orgs"] = Field("user", description="What kind of account 'owner' is.")
    visibility: Literal["private", "public"] = Field("private", description="Who may see the repository.")
    enabled: bool = Field(True, description="False skips the package.")

    @field_validator("path")
    @classmethod
    def _one_spelling(cls, path: str | None) -> str | None:
        """The root becomes empty text."""
        parts = PureWindowsPath(path or "").parts
        if ".git" in map(str.lower, parts):
            raise mistake("nothing can be published into '.git'", "Choose another folder.")
        return None if path is None else "/".join(parts)

    @model_validator(mode="after")
    def _owner_with_repo(self) -> Self:
        if self.repo and not self.owner:
            raise mistake("'repo' needs an 'owner'", "Add the GitHub user or organisation.", "repo")
        return self


def _switch(value: Any) -> Any:
    return {"enabled": value} if isinstance(value, bool) else {} if value is None else value


SWITCH = BeforeValidator(_switch)
"""On the package, `false` is short for `{enabled: false}`."""

OFF_IS_NONE = BeforeValidator(lambda value: None if value is False else _switch(value))
"""On a resource, `false` leaves the resource out of that phase."""
