"""`mode: api`: download each part of a resource from the first of its `sources`."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from http.cookiejar import DefaultCookiePolicy
from pathlib import PurePosixPath
from typing import Annotated, Any, BinaryIO
from urllib.parse import urlsplit

import requests
from pydantic import BeforeValidator, ConfigDict, Field
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from cartage_core.codes import ErrorCode
from cartage_core.config.package.descriptor import Resource
from cartage_core.config.yaml.blocks import map_scalars, plain, spelling
from cartage_core.config.yaml.model import Model, Text, parse
from cartage_core.datapackages.extract.content_encoding import ACCEPTED, decoded, is_encoded
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.network import http_proxies, http_verify, root_cause
from cartage_core.progress import Phase
from cartage_core.storage.staging import Staging

_LONGEST_WAIT = 300
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_PASSING_ERRORS = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)
_HARMLESS_HEADERS = {"accept", "accept-encoding", "accept-language", "connection", "user-agent"}
_DESCRIPTIVE_KEYS = {"title", "name", "description", "email", "version"}
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype\s+html|html)\b", re.IGNORECASE)


def _as_typed(params: Any) -> Any:
    return plain(map_scalars(params, lambda value, _: value if isinstance(value, bool) else spelling(value)))


class ApiSource(Model):
    """The first of a resource's `sources`, as a request."""

    model_config = ConfigDict(extra="allow")

    method: Text = Field(pattern=r"^[A-Za-z]+$", description="get, post, ... No body is sent.")
    path: Text = Field(pattern=r"^(?i:https?)://", description="The URL to which the file's name is added.")
    timeout: float = Field(30, gt=0, description="Seconds to wait for a connection, and for each piece of the answer.")
    params: Annotated[dict[str, Any] | str | None, BeforeValidator(_as_typed)] = Field(None, description="The query.")
    headers: dict[str, Text] | None = Field(None, description="Request headers.")
    retries: int = Field(3, ge=0, description="Further attempts after a failure that may pass.")
    stream: bool = Field(True, description="Has no effect: every download is streamed.")


def read_source(resource: Resource, run: PackageRun) -> ApiSource:
    sources = resource.block.get("sources")
    if not isinstance(sources, list) or not sources:
        hint = "Add 'sources: [{method: get, path: https://...}]'."
        raise CartageError(f"resource '{resource.name}' has mode 'api' but no 'sources'", hint, code="invalid_option")
    run.references.hide_literals(sources[0])
    source = parse(ApiSource, run.references.resolve(sources[0]), "an API source", resource.at("sources"))
    for key in sorted((source.model_extra or {}).keys() - _DESCRIPTIVE_KEYS):
        run.warn(f"{source.at(key)}: '{key}' has no effect on the request.")
    return source


def download(source: ApiSource, resource: Resource, run: PackageRun, staging: Staging) -> None:
    with _Session(source, run) as session:
        for part in resource.parts:
            _download_part(session, source, part, run, staging)
            with staging.file_of(run.package.folder / part).open("rb") as file:
                is_page = _WEB_PAGE.match(file.read(1024))
            if is_page and not re.search(r"html?|xls$", resource.format or PurePosixPath(part).suffix, re.IGNORECASE):
                hint = "It may be an error or a login page. If the page is the data, declare 'format: html'."
                problem = f"the server sent a web page instead of {part}"
                raise FatalRunError(problem, hint, location=source.at("path"), code="call_failed")


class _Session(requests.Session):
    """The session of one source. It takes proxies from the run, and gives credentials to the source's host alone."""

    def __init__(self, source: ApiSource, run: PackageRun) -> None:
        super().__init__()
        self.headers["Accept-Encoding"] = ACCEPTED
        # By default, a cookie that names no domain would also go to the hosts below its own.
        self.cookies.set_policy(DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain))
        self._source = source
        self.trust_env = False
        self.verify = http_verify(run.context.environ, run.context.workdir)
        self._environ = run.context.environ

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        prepared = super().prepare_request(request)
        if "Authorization" not in prepared.headers:
            prepared.prepare_auth(requests.utils.get_netrc_auth(prepared.url or ""))
        return prepared

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        self._set_cookies(request)
        return super().send(request, **{**options, "proxies": http_proxies(request.url or "", self._environ)})

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """On a redirect to another host requests drops Authorization, but would pass on a key in any other header."""
        if self.should_strip_auth(response.request.url, prepared_request.url):  # type: ignore[no-untyped-call]
            for name in [name for name in prepared_request.headers if name.lower() not in _HARMLESS_HEADERS]:
                del prepared_request.headers[name]

    def _set_cookies(self, request: requests.PreparedRequest) -> None:
        """The source's own cookies for its host, and over them those that were set for this URL.

        requests sends only one of the two kinds, and drops the source's own at any redirect.
        """
        request.headers.pop("Cookie", None)
        cookies = _pairs(requests.cookies.get_cookie_header(self.cookies, request))  # type: ignore[no-untyped-call]
        if not self.should_strip_auth(self._source.path, request.url):  # type: ignore[no-untyped-call]
            names = {pair.partition("=")[0] for pair in cookies}
            own = _pairs(requests.structures.CaseInsensitiveDict(self._source.headers).get("Cookie"))
            cookies = [pair for pair in own if pair.partition("=")[0] not in names] + cookies
        if cookies:
            request.headers["Cookie"] = "; ".join(cookies)


def _pairs(cookie_header: str | None) -> list[str]:
    return [pair.strip() for pair in (cookie_header or "").split(";") if pair.strip()]


def _download_part(session: _Session, source: ApiSource, part: str, run: PackageRun, staging: Staging) -> None:
    url = f"{source.path}/{PurePosixPath(part).name}"
    split = urlsplit(url)
    shown = f"{source.method.upper()} {split.scheme}://{split.netloc.rpartition('@')[2]}{split.path}"
    request: dict[str, Any] = {"params": source.params, "headers": source.headers, "timeout": source.timeout}
    run.log(shown)
    for attempt in range(source.retries + 1):
        stream = staging.stage(run.package.folder / part).stream
        try:
            with session.request(source.method, url, stream=True, **request) as response:
                return _receive(response, stream, part, run)
        except requests.RequestException as error:
            problem, wait = f"{shown} failed: {_reason(error)}", _wait(error, attempt)
            code: ErrorCode = "unreachable" if error.response is None else "call_failed"
        if wait is None or attempt == source.retries:
            break
        run.warn(f"{problem}. Trying again in {wait:g} s.")
        time.sleep(wait)
    hint = "Check the source's path, headers and params. The old file is untouched."
    raise FatalRunError(problem, hint, location=source.at("path"), code=code)


def _receive(response: requests.Response, stream: BinaryIO, part: str, run: PackageRun) -> None:
    if not _is_data(response):
        raise requests.HTTPError(response=response)
    total = None if is_encoded(response) else response.raw.length_remaining
    if total is None and not is_encoded(response) and not response.raw.chunked:
        run.warn(f"{part}: the server does not say where its answer ends, so a cut connection would go unnoticed.")
    received = 0
    run.begin(Phase(f"downloading {part}", lambda: received, total, "bytes"))
    for chunk in decoded(response):
        received += stream.write(chunk)


def _is_data(response: requests.Response) -> bool:
    """Other successes carry a receipt, a pointer to the data, a piece of it, or nothing."""
    if response.status_code == 201:
        return "Location" not in response.headers
    if response.status_code == 206:
        return "Range" in response.request.headers
    return response.status_code in (200, 203)


def _reason(error: requests.RequestException) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = f"HTTP {error.response.status_code} {error.response.reason}"
        return f"{status}, which is not the data" if error.response.status_code < 300 else status
    is_cut = isinstance(error, requests.exceptions.ChunkedEncodingError)
    return "the connection was cut, or the answer is damaged" if is_cut else root_cause(error)


def _wait(error: requests.RequestException, attempt: int) -> float | None:
    """Seconds until the next attempt, or None if another would fail in the same way."""
    wait: float = min(0.5 * 2**attempt, 30)
    if error.response is None:
        passing = isinstance(error, _PASSING_ERRORS) and not isinstance(error, requests.exceptions.SSLError)
        return wait if passing else None
    with suppress(InvalidHeader):
        wait = Retry().parse_retry_after(error.response.headers.get("Retry-After", ""))
    # To repeat a POST that was accepted would start its work again.
    is_not_ready = error.response.status_code == 202 and error.response.request.method == "GET"
    passing = is_not_ready or error.response.status_code in _PASSING_STATUSES
    return wait if passing and wait <= _LONGEST_WAIT else None
