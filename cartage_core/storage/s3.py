"""A store under a prefix of an S3 bucket."""

from __future__ import annotations

import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import IO, Any

from cartage_core.contracts.context import S3ClientFactory
from cartage_core.contracts.storage import Store, StoreCapabilities, Version
from cartage_core.errors import DecisionNeeded, FatalRunError

_LOST_RACE = {"PreconditionFailed", "NoSuchKey"}
_TRY_AGAIN = "ConditionalRequestConflict"  # another request was under way, which may itself have failed
_PAUSES = (0.05, 0.1, 0.2, 0.4)  # in seconds, before each further try
_ATTEMPTS, _TIMEOUTS_PER_LEASE, _SHORTEST_TIMEOUT = 3, 12, 2.0
"""Each attempt may wait to connect and to read. All of them take half a lease, and a renewal has three quarters."""
_DELETES_PER_REQUEST = 1000


class S3Store(Store):
    """Each key is an object. A host may lend its own `client_factory`."""

    capabilities = StoreCapabilities(conditional_writes=True, lists_folders=True)

    def __init__(self, bucket: str, prefix: str, client_settings: Mapping[str, Any]) -> None:
        self.bucket = bucket
        self.prefix = "".join(f"{part}/" for part in prefix.split("/") if part)
        self.client_factory: S3ClientFactory | None = None
        self._client_settings = client_settings

    @cached_property
    def _client(self) -> Any:
        if self.client_factory:
            return self.client_factory(self._client_settings)
        import boto3

        return boto3.Session().client("s3", **self._client_settings)

    def fit_to_lease(self, seconds: float) -> None:
        """boto3 by itself waits a minute for each of five attempts."""
        from botocore.config import Config

        timeout = max(seconds / _TIMEOUTS_PER_LEASE, _SHORTEST_TIMEOUT)
        retries = {"mode": "standard", "total_max_attempts": _ATTEMPTS}
        config = Config(connect_timeout=timeout, read_timeout=timeout, retries=retries)
        self._client_settings = {**self._client_settings, "config": config}

    def url(self, key: str) -> str:
        return f"s3://{self.bucket}/{self.prefix}{key}"

    def get(self, key: str) -> bytes | None:
        found = self.read(key)
        return found.data if found else None

    def read(self, key: str) -> Version | None:
        with self._reaching(key):
            if (reply := self._fetch(key)) is None:
                return None
            now = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"])
            return Version(reply["Body"].read(), reply["ETag"], (now - reply["LastModified"]).total_seconds())

    def open(self, key: str) -> IO[bytes] | None:
        with self._reaching(key):
            if (reply := self._fetch(key)) is None:
                return None
            file = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
            shutil.copyfileobj(reply["Body"], file)
        file.seek(0)
        return file

    def download(self, key: str, etag: str, file: IO[bytes]) -> None:
        """Fails if the object has changed since it was listed."""
        with self._reaching(key):
            reply = self._client.get_object(**self._object(key), IfMatch=f'"{etag}"')
            shutil.copyfileobj(reply["Body"], file, 2**20)
        file.flush()

    def put(self, key: str, data: bytes | IO[bytes]) -> None:
        with self._reaching(key):
            self._client.put_object(**self._object(key), Body=data)

    def swap(self, key: str, data: bytes, tag: str | None) -> str | None:
        condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
        with self._reaching(key):
            for pause in (*_PAUSES, None):
                try:
                    return str(self._client.put_object(**self._object(key), Body=data, **condition)["ETag"])
                except self._client.exceptions.ClientError as error:
                    code = error.response["Error"]["Code"]
                    if code in _LOST_RACE:
                        break
                    if code != _TRY_AGAIN or pause is None:
                        raise
                    time.sleep(pause)
        # The client repeats a request whose reply was lost, and so can lose the race against itself.
        found = self.read(key)
        return found.tag if found and found.data == data else None

    def prove(self) -> str:
        """Some S3-compatible stores take the conditions of a write and ignore them."""
        key = f".probe-{secrets.token_hex(8)}"
        self.read(key)  # without s3:ListBucket, a key that is missing is forbidden
        try:
            first = self.swap(key, b"first", None)
            second = first and self.swap(key, b"second", first)
            is_honoured = second and not self.swap(key, b"stale", first) and not self.swap(key, b"again", None)
        finally:
            self.delete_all([key])
        if not is_honoured:
            problem = f"{self.url('')} does not honour conditional writes, so its lock would keep no run out"
            raise DecisionNeeded(problem, "Keep state in a store that supports If-Match and If-None-Match on PUT.")
        return "it honours conditional writes"

    def delete(self, key: str) -> None:
        with self._reaching(key):
            self._client.delete_object(**self._object(key))

    def delete_all(self, keys: list[str]) -> None:
        for start in range(0, len(keys), _DELETES_PER_REQUEST):
            objects = [{"Key": self.prefix + key} for key in keys[start : start + _DELETES_PER_REQUEST]]
            with self._reaching(""):
                reply = self._client.delete_objects(Bucket=self.bucket, Delete={"Objects": objects, "Quiet": True})
            if failed := reply.get("Errors"):  # the status is 200 all the same
                first = f"{self.url(failed[0]['Key'].removeprefix(self.prefix))}: {failed[0].get('Code')}"
                problem = f"{len(failed):,} of {len(objects):,} objects were not deleted, first {first}"
                raise FatalRunError(problem, "Check for s3:DeleteObject, and try again.", code="unreachable")

    def folders(self) -> list[str]:
        found = self._list("CommonPrefixes", Prefix=self.prefix, Delimiter="/")
        return [item["Prefix"].removeprefix(self.prefix).rstrip("/") for item in found]

    def keys(self, folder: str) -> list[str]:
        return [key for key in self.etags(folder) if not key.endswith("/")]

    def etags(self, start: str) -> dict[str, tuple[str, float]]:
        """Each object whose key begins with `start`: its ETag, and its age in seconds by the server's clock."""
        found = {}
        for page in self._pages(Prefix=self.prefix + start):
            now = parsedate_to_datetime(page["ResponseMetadata"]["HTTPHeaders"]["date"])
            for item in page.get("Contents", []):
                age = (now - item["LastModified"]).total_seconds()
                found[item["Key"].removeprefix(self.prefix)] = item["ETag"].strip('"'), age
        return found

    def probe(self) -> None:
        with self._reaching(""):
            self._client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix, MaxKeys=1)

    def _list(self, part: str, **query: str) -> list[dict[str, Any]]:
        return [item for page in self._pages(**query) for item in page.get(part, [])]

    def _pages(self, **query: str) -> list[dict[str, Any]]:
        with self._reaching(""):
            return list(self._client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, **query))

    def _fetch(self, key: str) -> Any:
        try:
            return self._client.get_object(**self._object(key))
        except self._client.exceptions.NoSuchKey:
            return None

    def _object(self, key: str) -> dict[str, str]:
        return {"Bucket": self.bucket, "Key": self.prefix + key}

    @contextmanager
    def _reaching(self, key: str) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            hint = "Check the connection's bucket, endpoint and credentials."
            if isinstance(error, ClientError) and error.response["Error"].get("Code") == "AccessDenied":
                hint = "Check the IAM policy. Without s3:ListBucket, a key that is merely missing is denied too."
            raise FatalRunError(f"{self.url(key)}: {error}", hint, code="unreachable") from error
