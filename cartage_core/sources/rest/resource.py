"""dlt's `rest_api` for a source's options, watched for the ways in which it reads too little without an error."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

import requests
from dlt.sources import DltResource
from dlt.sources.rest_api import rest_api_resources

from cartage_core.dlt_support.bounds import like
from cartage_core.dlt_support.resources import TypedBounds
from cartage_core.dlt_support.rest import guesses_paging, path_of_records, try_paginator, values_at
from cartage_core.errors import CartageError, DecisionNeeded, FatalRunError
from cartage_core.sources.rest.options import RestCursor, RestSettings, RestSourceOptions

_BRACES = re.compile(r"\{incremental\.(?:start|end)_value\}|([{}])")


def check_paginator(block: RestSettings | RestSourceOptions) -> None:
    try:
        try_paginator(block.paginator)
    except (TypeError, ValueError) as error:
        problem, hint = f"dlt cannot use this paginator: {error}", "For example: {type: offset, limit: 500}."
        raise CartageError(problem, hint, location=block.at("paginator"), code="invalid_option") from None


def resource_of(
    client: dict[str, Any],
    options: RestSourceOptions,
    name: str,
    caution: Callable[[str], None],
    *,
    of_partition: bool = False,
) -> DltResource:
    pages = _Pages(options, (options.paginator or client["paginator"]) is not None, caution)
    endpoint = {
        "path": options.endpoint.replace("{", "%7B").replace("}", "%7D"),
        "method": options.method,
        "params": _as_text({key: one[0] if len(one) == 1 else list(one) for key, one in options.params.items()}),
        "json": _as_text(options.json_),
        "data_selector": options.data_selector,
        "paginator": options.paginator,
        "incremental": options.incremental and _incremental(options.incremental),
        "response_actions": [lambda reply, *_, **__: pages.check(reply)],
    }
    config: Any = {"client": _given(client), "resources": [{"name": name, "endpoint": _given(endpoint)}]}
    [resource] = rest_api_resources(config)
    return resource.add_step(TypedBounds(_in_local_time if of_partition else None)) if options.incremental else resource


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def _as_text(value: Any) -> Any:
    """To dlt every brace starts a placeholder. Only those of the cursor are left to it."""
    if isinstance(value, dict):
        return {_as_text(key): _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    if isinstance(value, dt.date):
        return value.isoformat()
    return _BRACES.sub(lambda found: found[0] * 2 if found[1] else found[0], value) if isinstance(value, str) else value


def _incremental(cursor: RestCursor) -> dict[str, Any]:
    arguments: dict[str, Any] = {
        key: one.isoformat() if isinstance(one, dt.date) else one for key, one in cursor.arguments.items()
    }
    if cursor.end_value is not None:
        arguments["last_value_func"] = partial(_furthest, max if cursor.last_value_func == "max" else min)
        arguments["last_value_func"].__name__ = cursor.last_value_func  # which dlt logs
    return arguments


def _in_local_time(sample: Any, bound: Any) -> Any:
    """Dates, and times with no offset, are those of the partition's own zone."""
    with suppress(ValueError):
        if dt.datetime.fromisoformat(str(sample)).tzinfo:
            return bound
    return like(sample, bound)


def _furthest(choose: Any, values: Iterable[Any]) -> Any:
    """The bounds of a range are seldom spelt as the API spells its times, and as text they would cut off records."""
    return choose(values, key=_meaning)


def _meaning(value: Any) -> Any:
    with suppress(ArithmeticError):
        return Decimal(str(value))
    with suppress(ValueError):
        time = dt.datetime.fromisoformat(str(value))
        return time.replace(tzinfo=time.tzinfo or dt.UTC)
    return value


class _Pages:
    """The answers of one read, each of which is looked at before dlt does."""

    def __init__(self, options: RestSourceOptions, has_paginator: bool, caution: Callable[[str], None]) -> None:
        self._options, self._has_paginator, self._caution = options, has_paginator, caution
        self._count = 0
        self._path = "$"  # of the records
        self._keys: set[str] = set()  # of the first answer
        self._are_lists = False

    def check(self, reply: requests.Response) -> None:
        """dlt raises for an error, or asks again."""
        if not reply.ok or reply.is_redirect:
            return
        options = self._options
        try:
            content = reply.json()
        except ValueError:
            problem, hint = f"'{options.endpoint}' did not answer in JSON", "Check the url, the endpoint and the logon."
            raise FatalRunError(problem, hint, location=options.at("endpoint"), code="call_failed") from None
        self._count += 1
        if self._count == 1:
            self._check_first(reply, content)
        else:
            self._check_later(content)

    def _check_first(self, reply: requests.Response, content: Any) -> None:
        options = self._options
        self._path = options.data_selector or path_of_records(content)
        self._keys, self._are_lists = _keys_of(content), isinstance(content, list)
        if options.data_selector and not values_at(content, options.data_selector):
            problem = f"the answer of '{options.endpoint}' has no '{options.data_selector}'"
            if not options.incremental:  # where nothing is new, some APIs leave the list out
                hint = "Give the path of the list of records. No records would empty what this run replaces."
                raise DecisionNeeded(problem, hint, location=options.at("data_selector"))
            self._caution(problem)
        if not self._has_paginator and guesses_paging(reply):
            self._caution(
                f"dlt had to guess whether '{options.endpoint}' has more pages, so records may be missing: "
                "name its 'paginator', or write 'paginator: single_page'"
            )

    def _check_later(self, content: Any) -> None:
        """Some APIs send an error with status 200, which dlt takes for the end. Others leave an empty list out."""
        has_records = any(value is not None for value in values_at(content, self._path))
        if has_records and isinstance(content, list) == self._are_lists:
            return
        options = self._options
        problem = f"page {self._count} of '{options.endpoint}' has no records"
        if others := sorted(_keys_of(content) - self._keys):
            hint = "That may be an error. Run again, or tell the 'paginator' where the pages end."
            problem += f", but {', '.join(map(repr, others))}"
            raise FatalRunError(problem, hint, location=options.at("endpoint"), code="call_failed")
        self._caution(f"{problem}, not even an empty list of them, so some may be missing")


def _keys_of(content: Any) -> set[str]:
    return set(content) if isinstance(content, dict) else set()
