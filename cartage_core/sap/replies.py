"""What a function's answer means."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

Message = dict[str, Any]

_FAILING = frozenset("EAX")
_VARIABLES = ("MESSAGE_V1", "MESSAGE_V2", "MESSAGE_V3", "MESSAGE_V4")


@dataclass(slots=True)
class Reply:
    """A function's answer as it was understood: its messages, the errors among them, and the keys that it made."""

    messages: list[Message] = field(default_factory=list)
    errors: list[Message] = field(default_factory=list)
    created: dict[str, str] = field(default_factory=dict)

    @property
    def warned(self) -> bool:
        return any(str(row["TYPE"]).strip() == "W" for row in self.messages)

    @property
    def text(self) -> str:
        return str(self.errors[0].get("MESSAGE") or "").strip() or f"SAP message {message_id(self.errors[0])}"

    @property
    def cause(self) -> str:
        """The first error less its variables, so that the same error on other records reads the same."""
        text = re.sub(r"'.*'", "'...'", self.text)
        for variable in sorted((str(self.errors[0].get(name) or "").strip() for name in _VARIABLES), key=len)[::-1]:
            if variable:
                text = re.sub(rf"(?<!\w)0*{re.escape(variable.lstrip('0') or '0')}(?!\w)", "...", text)
        return f"{message_id(self.errors[0])} {text}".strip()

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
