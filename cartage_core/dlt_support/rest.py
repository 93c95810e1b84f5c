"""What dlt's `rest_api` would make of a logon, a paginator or an answer, asked before it runs."""

from __future__ import annotations

from typing import Any, cast

import requests
from dlt.common.jsonpath import find_values
from dlt.sources.helpers.rest_client.detector import PaginatorFactory, find_response_page_data
from dlt.sources.rest_api.config_setup import create_auth, create_paginator


def logon_of(auth: Any) -> Any:
    """The `auth` of a client, as requests takes it."""
    return create_auth(auth)


def try_paginator(paginator: Any) -> None:
    """Raises TypeError or ValueError if dlt cannot use it."""
    if not (paginator is None or type(paginator) is str or "type" in paginator):
        raise ValueError("it has no 'type'")
    create_paginator(cast(Any, paginator))


def guesses_paging(reply: requests.Response) -> bool:
    """Whether dlt, given no paginator, would be unsure if there are more pages."""
    return PaginatorFactory().create_paginator(reply)[1] < 1


def path_of_records(content: Any) -> str:
    """Where dlt, given no `data_selector`, takes the records from."""
    return ".".join(find_response_page_data(content)[0])


def values_at(content: Any, path: str) -> list[Any]:
    """What JSON has at that path. Where the path wants every item of a list, it is the list, which may be empty."""
    return find_values(path.partition("[*]")[0] or "$", content)
