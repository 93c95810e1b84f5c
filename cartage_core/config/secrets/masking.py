"""Keep secret values out of everything that a person or a log can see."""

from __future__ import annotations

import html
import json
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from cartage_core.config.yaml.blocks import spelling
from cartage_core.errors import CartageError, FatalRunError, Problems

MASK = "****"
_SHORTEST = 4
_SENSITIVE_KEY = re.compile(
    r"passw|passphrase|pwd|secret|token(?!_url)|private_key|api[_-]?key|access_key|account_key|connection_string|authorization",
    re.I,
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^\s]+)@")
_PASSWORD_PARAMETER = re.compile(r"(?:[?&;]|%3B)(?:password|passwd|pwd)(?:=|%3D)((?:(?!%3B)[^&;\s])+)", re.I)
_ROUTE_PASSWORD = re.compile(r"/H/[^/]+(?:/S/[^/]+)?/[WP]/([^/]+)")  # of a SAProuter


class Masker:
    """The values that no output may show: learnt as they are resolved, and replaced wherever they turn up."""

    def __init__(self) -> None:
        self._forms: set[str] = set()
        self._secrets: set[str] = set()
        self._patterns: list[re.Pattern[str]] = []  # at most one; changed in place, so that a copy masks the same

    def hide(self, value: str, *, secret: bool = True) -> None:
        """A short value is masked only if it is a `secret`, and then only as a whole word."""
        if len(value) >= _SHORTEST:
            passwords = [form for found in _passwords_in(value) for form in (found, unquote(found))]
            parts = [value, *passwords, *(line.strip() for line in value.splitlines())]
            self._forms |= {re.escape(form) for part in parts if len(part) >= _SHORTEST for form in _spellings(part)}
            self._secrets |= {value} if secret else set()
        elif secret and value.strip():
            self._forms.add(rf"(?<![\w:]){re.escape(value)}(?!\w)")
        if self._forms:
            self._patterns[:] = [re.compile("|".join(sorted(self._forms, key=len, reverse=True)))]

    def hide_literals(self, settings: Any, sensitive: bool = False) -> None:
        """Also hide passwords that were typed straight into the YAML."""
        if isinstance(settings, dict):
            for key, value in settings.items():
                self.hide_literals(value, sensitive or bool(_SENSITIVE_KEY.search(key)))
        elif isinstance(settings, list):
            for item in settings:
                self.hide_literals(item, sensitive)
        elif not isinstance(settings, bool) and isinstance(text := spelling(settings), str):
            passwords = [text] if sensitive else _passwords_in(text)
            for value in passwords:
                if "${" not in value:
                    self.hide(value)

    def holds_secret(self, value: Any) -> bool:
        return any(secret in str(value) for secret in self._secrets)

    def mask(self, value: Any) -> Any:
        """A copy of `value`, text or nested data, with every hidden value masked."""
        if not self._patterns or value is None or isinstance(value, bool):
            return value
        if isinstance(value, dict):
            return {key: self.mask(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.mask(item) for item in value]
        masked, found = self._patterns[0].subn(MASK, str(value))
        return masked if found else value

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Let only masked CartageErrors out, cut loose from the exceptions that caused them."""
        try:
            yield
        except Exception as error:
            safe = self.mask_error(error)
            try:
                raise safe from None
            finally:
                safe.__context__ = None

    def mask_error(self, error: Exception) -> CartageError:
        trace = getattr(error, "trace", None) or "".join(traceback.format_exception(error))
        if isinstance(error, OSError) and error.filename:
            error = FatalRunError(f"{error.filename2 or error.filename}: {error.strerror}", "Check that path.")
        elif not isinstance(error, CartageError):
            error = FatalRunError(f"{type(error).__name__}: {error}", "Run again with --debug to see the traceback.")
        for problem in error.problems:
            problem.message, problem.hint = self.mask(problem.message), self.mask(problem.hint)
            problem.args, problem.__cause__, problem.__context__ = (problem.message,), None, None
        safe = Problems(error.problems) if isinstance(error, Problems) else error
        safe.trace = self.mask(trace)
        return safe


def _passwords_in(url: str) -> list[str]:
    return _URL_PASSWORD.findall(url) + _PASSWORD_PARAMETER.findall(url) + _ROUTE_PASSWORD.findall(url)


def _spellings(value: str) -> set[str]:
    """The forms that a value takes in a repr, a URL, JSON, XML, CSV and SQL."""
    reprs = {repr(value)[1:-1], repr(value.encode(errors="replace"))[2:-1]}
    urls = {quote(value, safe, errors="replace") for safe in ("", "/")} | {quote_plus(value, errors="replace")}
    jsons = {json.dumps(value, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    doubled = {value.replace(mark, mark * 2) for mark in "\"'"}
    return {value, value.upper(), html.escape(value, quote=False), *reprs, *urls, *jsons, *doubled}
