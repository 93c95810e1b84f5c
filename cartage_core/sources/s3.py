"""Table files in an S3 bucket."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import Field

from cartage_core.config.yaml.model import Model, Text, parse, parse_both
from cartage_core.contracts.context import RunContext, Services
from cartage_core.sources.files import FileOptions, GlobSource, ListedFile
from cartage_core.storage.downloads import nameless_file
from cartage_core.storage.s3 import S3Store

_CONNECTION = "an s3 connection"


class S3Settings(Model):
    """The settings of an `s3` connection."""

    bucket: Text = Field(min_length=1, description="The bucket's name.")
    prefix: Text | None = Field(None, description="A folder inside the bucket.")
    region: Text | None = Field(None, description="Default: boto3's.")
    endpoint_url: Text | None = Field(None, description="For S3-compatible stores.")
    access_key_id: Text | None = Field(None, description="Default: boto3's credentials.")
    secret_access_key: Text | None = Field(None, description="Use a reference.")
    session_token: Text | None = Field(None, description="For temporary credentials.")

    def store(self, prefix: str = "") -> S3Store:
        client = {
            "region_name": self.region,
            "endpoint_url": self.endpoint_url,
            "aws_access_key_id": self.access_key_id,
            "aws_secret_access_key": self.secret_access_key,
            "aws_session_token": self.session_token,
        }
        return S3Store(self.bucket, f"{self.prefix or ''}/{prefix}", {k: v for k, v in client.items() if v})


class S3Source(GlobSource):
    """The objects of a bucket that match a pattern."""

    capabilities = replace(GlobSource.capabilities, holds_state="shared")
    settings_model = S3Settings

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        settings, parsed = parse_both(S3Settings, config, FileOptions, options, "an s3", "source")
        super().__init__(parsed)
        self._store = settings.store()

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        store = parse(S3Settings, config, _CONNECTION).store()
        store.probe()
        return store.url("")

    @classmethod
    def state_store(cls, config: Mapping[str, Any], prefix: str, root: Path, services: Services) -> S3Store:
        store = parse(S3Settings, config, _CONNECTION).store(prefix)
        store.client_factory = services.s3_client
        return store

    def bind(self, context: RunContext) -> None:
        super().bind(context)
        self._store.client_factory = context.services.s3_client

    def _list(self) -> list[ListedFile]:
        pattern = self._options.path.lstrip("/")
        etags = self._store.etags(re.split(r"[*?\[]", pattern)[0])
        names = [name for name in etags if fnmatchcase(name, pattern) and not name.endswith("/")]
        return self._matches((_listed(name, *etags[name]) for name in names), self._store.url(""))

    @contextmanager
    def _local(self, file: ListedFile) -> Iterator[Path]:
        with nameless_file() as (copy, path):
            self._store.download(file.name, file.stamp, copy)
            yield path


def _listed(name: str, etag: str, age: float) -> ListedFile:
    """S3 rounds its times down to seconds, and dates an upload in parts, whose ETag has a dash, by when it began."""
    changed_at = None if "-" in etag else dt.datetime.now(dt.UTC) - dt.timedelta(seconds=age - 1)
    return ListedFile(name, etag, etag, changed_at)
