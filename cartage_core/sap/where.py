"""A condition in ABAP SQL, cut into the lines that RFC_READ_TABLE takes."""

from __future__ import annotations

import re

from cartage_core.config.yaml.model import mistake

LINE = 72
_TOKEN = re.compile(r"'(?:[^'\n]|'')*'|`(?:[^`\n]|``)*`|<>|[<>]=?|[=(),]|[\w/~.+-]+|\S")
_COMPARISON = ("=", "<>", "<", "<=", ">", ">=")


def tokens(condition: str) -> list[str]:
    """Names, quoted texts, numbers and operators. Any other character is a token by itself."""
    return _TOKEN.findall(condition)


def option_lines(condition: str) -> list[str]:
    """SAP puts a blank between two lines, so none ends inside a name or a text. It wants blanks around operators."""
    lines: list[str] = []
    for token in tokens(condition):
        _check(token)
        if lines and _length(f"{lines[-1]} {token}") <= LINE:
            lines[-1] += f" {token}"
        else:
            lines.append(token)
    return lines


def _check(token: str) -> None:
    if token in ("'", "`"):
        raise mistake("a quote in 'where' is not closed on its line", "Write a quote inside a text twice: 'O''Neil'.")
    if len(token) == 1 and not (re.match(r"[\w(),+-]", token) or token in _COMPARISON):
        # After a double quote, SAP would take the rest for a comment.
        raise mistake(f"'where' cannot have {token} outside a text", "For example: MTART = 'FERT' AND LVORM <> 'X'")
    if _length(token) > LINE:
        hint = "Use LIKE with its beginning, or a 'where' step."
        raise mistake(f"a text in 'where' has over {LINE} characters with its quotes, which SAP cannot take", hint)


def _length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
