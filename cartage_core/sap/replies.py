"""What a function's answer means."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from cartage_core.contracts.posting import Notice

Message = dict[str, Any]

_FAILING = frozenset("EAX")
_SUMMARIES = {
    "RW 609",  # Error in document
    "BAPI 001",  # No instance of object type & has been created
    "MEPO 000",  # Purchase order still contains faulty items
    "MEPO 001",  # Purchase order item & still contains faulty schedule lines
    "MEPO 002",  # PO header data still faulty
    "V4 248",  # Error in SALES_ITEM_IN &
    "V4 219",  # Sales document & was not changed
}
_VARIABLES = ("MESSAGE_V1", "MESSAGE_V2", "MESSAGE_V3", "MESSAGE_V4")


@dataclass(slots=True)
class Reply:
    """A function's answer as it was understood: its messages, the errors among them, and the keys that it made."""

    messages: list[Message] = field(default_factory=list)
    errors: list[Message] = field(default_factory=list)
    created: dict[str, str] = field(default_factory=dict)
    untyped: str = ""  # a parameter with a row that does not say whether it is an error

    @property
    def warnings(self) -> list[Notice]:
        return [Notice(_text(row), _cause(row)) for row in self.messages if str(row["TYPE"]).strip() == "W"]

    @property
    def leading_error(self) -> Message:
        """The first that says what is wrong, and not just that something is."""
        return next((error for error in self.errors if message_id(error) not in _SUMMARIES), self.errors[0])

    @property
    def text(self) -> str:
        return _text(self.leading_error)

    @property
    def cause(self) -> str:
        return _cause(self.leading_error)

    def is_locked(self, locks: Collection[str]) -> bool:
        return any(message_id(error) in locks for error in self.errors)


def read_reply(answer: Mapping[str, Any], messages: Collection[str], created: Collection[str] = ()) -> Reply:
    """Each of the `messages` parameters may be a structure or a table. A blank row is success."""
    reply = Reply()
    for name in messages:
        rows = answer.get(name) or ()
        if isinstance(rows, dict):
            rows = [rows]
        for row in rows:
            if kind := str(row.get("TYPE") or "").strip():
                reply.messages.append(row)
                if kind in _FAILING:
                    reply.errors.append(row)
            elif "TYPE" not in row and any(str(value).strip(" 0") for value in row.values() if value):
                reply.untyped = name
    reply.created = {name: str(answer[name]).strip() for name in created if name in answer}
    return reply


def message_id(row: Message) -> str:
    """Class and number. The oldest BAPIs pack both into CODE."""
    if code := str(row.get("CODE") or ""):
        return f"{code[:2]} {code[2:]}"
    return f"{str(row['ID']).strip()} {str(row.get('NUMBER', '')).zfill(3)}" if row.get("ID") else ""


def error_reply(text: str) -> Reply:
    """A failure that came in another way than as a message row."""
    return Reply(errors=[{"TYPE": "E", "MESSAGE": text}])


def _text(row: Message) -> str:
    return str(row.get("MESSAGE") or "").strip() or f"SAP message {message_id(row)}"


def _cause(row: Message) -> str:
    """A message less its variables, so that the same one about other records reads the same."""
    text = re.sub(r"'.*'", "'...'", _text(row))
    for variable in sorted((str(row.get(name) or "").strip() for name in _VARIABLES), key=len)[::-1]:
        if variable:
            text = re.sub(rf"(?<!\w)0*{re.escape(variable.lstrip('0') or '0')}(?!\w)", "...", text)
    return f"{message_id(row)} {text}".strip()
