"""Proxies and certificates, taken from the run's environment and not from the process's."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from requests import RequestException
from urllib3.exceptions import ResponseError


def proxy_for(address: str, variables: list[str], environ: Mapping[str, str]) -> str | None:
    """The first of `variables` that is set, unless NO_PROXY exempts `address` (host or host:port)."""
    exempt = environ.get("no_proxy") or environ.get("NO_PROXY", "")
    proxy = next(filter(None, map(environ.get, variables)), None)
    if proxy is None or proxy_bypass_environment(address, {"no": exempt}):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def http_proxies(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    """The `proxies` argument of requests."""
    parts = urlsplit(url)
    variables = [f"{parts.scheme}_proxy", f"{parts.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY"]
    proxy = proxy_for(parts.netloc.rpartition("@")[2], variables, environ)
    return {parts.scheme: proxy} if proxy else {}


def http_verify(environ: Mapping[str, str], workdir: Path) -> str | bool:
    """The `verify` argument of requests."""
    bundle = environ.get("REQUESTS_CA_BUNDLE") or environ.get("CURL_CA_BUNDLE")
    return str(workdir / bundle) if bundle else True


def root_cause(error: BaseException) -> str:
    """Why a connection failed. The outer exceptions of requests quote the URL, with its query and headers."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    is_safe = isinstance(error, OSError | ResponseError) and not isinstance(error, RequestException)
    return str(error) if is_safe else type(error).__name__
