"""`${secret:KEY}`, `${var:NAME}`, `${env:NAME}`, `${env:NAME:-default}` and `${airflow:CONNECTION.FIELD}`."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from cartage_core.config.secrets.masking import Masker
from cartage_core.config.sql_text import COMMENT, QUOTED
from cartage_core.config.yaml.blocks import map_scalars
from cartage_core.config.yaml.yaml_file import read_yaml
from cartage_core.errors import CartageError, Collector, Location, located, suggest

SECRETS_FILE = ".cartage/secrets.yaml"
_REFERENCE = re.compile(r"\$\{(?:(secret|env|airflow|var|partition):([\w.-]+)|env:([\w.-]+):-([^}]*))\}", re.ASCII)
_SQL_TEXT = re.compile(rf"({QUOTED})|{COMMENT}|\$\{{[^}}]*\}}", re.DOTALL)
"""Quoted text; or a comment or a reference, in which a quote begins none."""
_NO_PARTITION = "A pipeline with 'partitions' has ${partition:key}, and with those of time also 'start' and 'end'."
_AIRFLOW_KEY = re.compile(r"[^.]+\.(host|login|password|schema|port|extra(\.[^.]+)+)")


class References(Masker):
    """The resolver of a project's references. It masks from then on what it has resolved.

    `values` are no secret, and are not masked. Each stands under its whole reference, such as `var:plant`.
    """

    def __init__(
        self,
        root: Path,
        lookup: Callable[[str], str | None] | None = None,
        environ: Mapping[str, str] | None = None,
        values: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self._root = root
        self._lookup = lookup
        self.environ = os.environ if environ is None else environ
        self.values = values or {}

    def with_values(self, values: Mapping[str, str]) -> References:
        """A resolver with more `values`. What either of the two resolves, both mask."""
        other = copy.copy(self)
        other.values = {**self.values, **values}
        return other

    def resolve(self, data: Any) -> Any:
        """A copy of `data` with its references replaced. All that cannot be resolved are reported together."""
        return self._replaced(data, lambda text: _REFERENCE.sub(self._value, text))

    def resolve_in_sql(self, data: Any, *, backslash_may_escape: bool = False) -> Any:
        """Like `resolve`, for SQL. Between quotes a value stays text, whatever quotes it has itself."""

        def in_sql(text: str) -> str:
            quoted = [found.span() for found in _SQL_TEXT.finditer(text) if found[1]]

            def value(match: re.Match[str]) -> str:
                mark = next((text[start] for start, end in quoted if start < match.start() < end), None)
                resolved = self._value(match)
                if mark and backslash_may_escape and "\\" in resolved:
                    problem = f"the value of {match[0]} has a backslash, which some databases read as an escape"
                    raise CartageError(problem, "Bind it through 'params' instead.", code="invalid_option")
                return resolved.replace(mark, mark * 2) if mark else resolved

            return _REFERENCE.sub(value, text)

        return self._replaced(data, in_sql)

    def _replaced(self, data: Any, change: Callable[[str], str]) -> Any:
        missing = Collector()

        def replace(value: Any, location: Location | None) -> Any:
            with missing.attempt(), located(location):
                return change(value) if isinstance(value, str) else value

        resolved = map_scalars(data, replace)
        missing.raise_any()
        return resolved

    def variable(self, name: str) -> str:
        """The value of a variable, which may itself be a reference. Empty if it is not set."""
        return str(self.resolve(self.environ.get(name, "")))

    def _value(self, match: re.Match[str]) -> str:
        kind, key, name, default = match.groups()
        if kind in ("var", "partition"):
            return self._plain(kind, key)
        if name and not self.environ.get(name):
            return default
        value = self.environ[name] if name else self._required(kind, key)
        self.hide(value, secret=kind == "secret" or (kind == "airflow" and key.endswith(".password")))
        return value

    def _plain(self, kind: str, key: str) -> str:
        if f"{kind}:{key}" in self.values:
            return self.values[f"{kind}:{key}"]
        known = [name.removeprefix("var:") for name in self.values if name.startswith("var:")]
        hint = f"Add '{key}' under 'vars' in cartage.yaml, for this environment. {suggest(key, known) if known else ''}"
        hint = hint.strip() if kind == "var" else _NO_PARTITION
        raise CartageError(f"${{{kind}:{key}}} has no value", hint, code="unresolved_reference")

    def _required(self, kind: str, key: str) -> str:
        if kind == "secret":
            variable = "CARTAGE_SECRET__" + key.upper().replace(".", "__")
            value = self.environ[variable] if variable in self.environ else self._stored_secret(key)
            hint = f"Set {variable}, or add it to {SECRETS_FILE} (a dot in the name is a level of nesting)."
        elif kind == "airflow":
            variable = airflow_variable(key)
            value = self.environ.get(variable)
            hint = f"A DAG from 'cartage generate' sets {variable}. Outside Airflow, export it or use another --env."
        else:
            value, hint = self.environ.get(key), f"Export {key}, or give a default: ${{env:{key}:-value}}."
        if value is None:
            raise CartageError(f"${{{kind}:{key}}} has no value", hint, code="unresolved_reference")
        return value

    def _stored_secret(self, key: str) -> str | None:
        value = self._secrets_file
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        if isinstance(value, str):
            return value
        return self._lookup(key) if self._lookup else None

    @cached_property
    def _secrets_file(self) -> Any:
        path = self._root / SECRETS_FILE
        return read_yaml(path, SECRETS_FILE, as_text=True) if path.exists() else None


def airflow_variable(key: str) -> str:
    """The environment variable through which a DAG hands over `${airflow:key}`."""
    if not _AIRFLOW_KEY.fullmatch(key):
        hint = "Write <connection>.host, .login, .password, .schema, .port or .extra.<key>."
        problem = f"${{airflow:{key}}} names no field of an Airflow connection"
        raise CartageError(problem, hint, code="unresolved_reference")
    return "CARTAGE_AIRFLOW__" + re.sub(r"[^A-Z0-9_]", "_", key.upper().replace(".", "__"))


def referenced(data: Any, kind: str) -> set[str]:
    """The keys of all references of one kind in `data`, without resolving them."""
    keys: set[str] = set()
    map_scalars(data, lambda value, _: keys.update(m[2] for m in _REFERENCE.finditer(str(value)) if m[1] == kind))
    return keys
