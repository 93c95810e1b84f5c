"""What a service answers: the status, the entities, and the messages of an error or a warning."""

from __future__ import annotations

import datetime as dt
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from email.utils import parsedate_to_datetime
from functools import cached_property
from http.client import responses
from typing import Any

from lxml import etree

Entity = dict[str, Any]
Message = dict[str, str]
"""`code`, `message`, `severity` and `target`."""

_SEVERITIES = {"1": "success", "2": "info", "3": "warning", "4": "error"}
_FRAMEWORK = ("/IWBEP/", "/IWFND/", "/IWCOR/", "SY/530")  # these mostly say no more than that something was raised
_PARTICULARS = re.compile(r"'[^']*'|\"[^\"]*\"|[\w.,/-]*\d[\w/-]*")
_PASSWORD_FIELD = re.compile(rb"<input[^<>]{0,500}type=.?password", re.IGNORECASE)
_LONGEST_MESSAGE = 1000


@dataclass
class Reply:
    """The answer to one request, alone or within a `$batch`. The names of the headers are in lower case."""

    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @cached_property
    def json(self) -> dict[str, Any]:
        """Empty if the body is no JSON object. Numbers keep all their digits."""
        return _object(self.body)

    @property
    def content(self) -> Any:
        """The body, less the wrapper of V2."""
        return self.json["d"] if self.json.keys() == {"d"} else self.json

    @property
    def is_logon_page(self) -> bool:
        return "html" in self.headers.get("content-type", "") and _PASSWORD_FIELD.search(self.body) is not None

    @property
    def is_busy(self) -> bool:
        """Whether the request did not run, and is worth sending again after a while."""
        return self.status in (423, 429) or (self.status == 503 and "retry-after" in self.headers)

    @property
    def retry_after(self) -> float:
        """In seconds."""
        said = self.headers.get("retry-after", "").strip()
        if said.isdecimal():
            return float(said)
        with suppress(ValueError, TypeError):
            return (parsedate_to_datetime(said) - dt.datetime.now(dt.UTC)).total_seconds()
        return 0

    @cached_property
    def errors(self) -> list[Message]:
        """The messages of an error, the cause first: the top one is often only a summary."""
        error = self.json.get("error") or _from_xml(self.body)
        if not isinstance(error, dict):
            return []
        inner = error.get("innererror")
        details = _listed(error.get("details") or (isinstance(inner, dict) and inner.get("errordetails")))
        messages = [_message(one, "error") for one in [*details, error]]
        distinct: dict[tuple[str, str], Message] = {}
        for message in (one for one in messages if one["message"]):
            is_repeat = not message["target"] and any(text == message["message"] for text, _ in distinct)
            if not is_repeat:
                distinct.setdefault((message["message"], message["target"]), message)
        return sorted(
            distinct.values(), key=lambda one: (one["severity"] != "error", one["code"].startswith(_FRAMEWORK))
        )

    @property
    def warnings(self) -> list[Message]:
        """Of a request that succeeded."""
        header = self.headers.get("sap-message", "")
        said = _object(header) or _from_xml(header.encode()) or {}
        found = [said, *_listed(said.get("details"))] if said else []
        found += _listed(_object(f'{{"all": {self.headers.get("sap-messages", "[]")}}}').get("all"))
        if isinstance(self.content, dict):
            found += _listed(self.content.get("SAP__Messages"))
        messages = {one["message"]: one for one in (_message(one, "info") for one in found)}
        return [one for one in messages.values() if one["severity"] in ("warning", "error")]

    @property
    def summary(self) -> str:
        """The status and the cause, for a person. A page's text is left out."""
        said = self.errors[0]["message"] if self.errors else responses.get(self.status, "")
        return f"{self.status} {said}".strip()


def cause_of(message: Message) -> str:
    """A message less its quoted texts and numbers, so that the same one reads the same on other documents."""
    return f"{message['code']} {_PARTICULARS.sub('...', message['message'])}".strip()


def _message(said: Mapping[str, Any], otherwise: str) -> Message:
    text = said.get("message")
    numeric = next((value for name, value in said.items() if name.endswith("numericSeverity")), None)
    return {
        "code": str(said.get("code") or ""),
        "message": str((text.get("value") if isinstance(text, dict) else text) or "").strip()[:_LONGEST_MESSAGE],
        "severity": str(said.get("severity") or _SEVERITIES.get(str(numeric), otherwise)).lower(),
        "target": str(said.get("target") or said.get("propertyref") or ""),
    }


def _object(text: str | bytes) -> dict[str, Any]:
    try:
        found = json.loads(text, parse_float=Decimal)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _listed(value: Any) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def _from_xml(body: bytes) -> dict[str, Any] | None:
    """Gateway answers in XML where it has not got as far as the request's `Accept`."""
    try:
        root = etree.fromstring(body, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError:
        return None
    if etree.QName(root).localname not in ("error", "notification"):
        return None
    top, *details = [
        {etree.QName(child).localname: child.text for child in element.iterfind("{*}*")}
        for element in [root, *root.iter("{*}errordetail", "{*}detail")]
    ]
    return top | {"details": details}
