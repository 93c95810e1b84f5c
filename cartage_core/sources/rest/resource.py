"""dlt's `rest_api` for a source's options, watched for the ways in which it reads too little without an error."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any, cast

import requests
from dlt.sources import DltResource
from dlt.sources.helpers.rest_client.detector import PaginatorFactory
from dlt.sources.rest_api import rest_api_resources
from dlt.sources.rest_api.config_setup import create_paginator

from cartage_core.dlt_support.bounds import like
from cartage_core.dlt_support.resources import TypedBounds, has_path
from cartage_core.errors import CartageError, DecisionNeeded, FatalRunError
from cartage_core.sources.rest.options import RestCursor, RestSettings, RestSourceOptions

_BRACES = re.compile(r"\{incremental\.(?:start|end)_value\}|([{}])")


def check_paginator(block: RestSettings | RestSourceOptions) -> None:
    try:
        if not (block.paginator is None or type(block.paginator) is str or "type" in block.paginator):
            raise ValueError("it has no 'type'")
        create_paginator(cast(Any, block.paginator))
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
    """Looks at each answer before dlt does."""

    def __init__(self, options: RestSourceOptions, has_paginator: bool, caution: Callable[[str], None]) -> None:
        self._options, self._has_paginator, self._caution = options, has_paginator, caution
        self._is_first = True

    def check(self, reply: requests.Response) -> None:
        """dlt raises for an error, or asks again."""
        if not reply.ok or reply.is_redirect or not self._is_first:
            return
        options, self._is_first = self._options, False
        try:
            content = reply.json()
        except ValueError:
            problem, hint = f"'{options.endpoint}' did not answer in JSON", "Check the url, the endpoint and the logon."
            raise FatalRunError(problem, hint, location=options.at("endpoint"), code="call_failed") from None
        if options.data_selector and not has_path(content, options.data_selector):
            problem = f"the answer of '{options.endpoint}' has no '{options.data_selector}'"
            if not options.incremental:  # where nothing is new, some APIs leave the list out
                hint = "Give the path of the list of records. No records would empty what this run replaces."
                raise DecisionNeeded(problem, hint, location=options.at("data_selector"))
            self._caution(problem)
        if not self._has_paginator and PaginatorFactory().create_paginator(reply)[1] < 1:
            self._caution(
                f"dlt had to guess whether '{options.endpoint}' has more pages, so records may be missing: "
                "name its 'paginator', or write 'paginator: single_page'"
            )
