"""The values of properties: checked as a source gives them, compared, and written as each version wants them.

In between they are Python's own: str, bool, int, Decimal, float, date, time, bytes, and datetime in UTC.
Whatever a system would have to cut or round is refused here.
"""

from __future__ import annotations

import base64
import datetime as dt
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import orjson

from cartage_core.contracts.values import UNSENDABLE, Misfit, finite_float, is_filled, number_parts, whole_number
from cartage_core.odata.metadata import Property, Version
from cartage_core.state.hashing import key_text

_INTEGERS = {
    "Byte": range(2**8),
    "SByte": range(-(2**7), 2**7),
    "Int16": range(-(2**15), 2**15),
    "Int32": range(-(2**31), 2**31),
    "Int64": range(-(2**63), 2**63),
}
_TRUTHS = dict.fromkeys(["true", "x", "1", "yes"], True) | dict.fromkeys(["false", "0", "no"], False)
_DATE = re.compile(r"\d{8}|\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)? ?(Z|[-+][\d:]+)?)?", re.ASCII)
_TIME = re.compile(r"\d\d:\d\d(:\d\d(\.\d{1,6})?)?|\d{6}", re.ASCII)
_TICKS = re.compile(r"/Date\((-?\d+)([-+]\d+)?\)/")
_DURATION = re.compile(r"P(?:0+D)?T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MILLISECOND = dt.timedelta(milliseconds=1)
_NO_DATE = "00000000"
_MATERIAL_DIGITS = 18  # also in the 40-character fields of S/4HANA


def is_supported(prop: Property) -> bool:
    return prop.type in _CHECKS


def checked(prop: Property, value: Any, version: Version) -> Any:
    """A source's value in the property's type, or None if it is empty. Raises Misfit."""
    if not is_filled(value):
        return None
    if isinstance(value, dict | list | tuple | set) or (isinstance(value, bytes) and prop.type != "Binary"):
        raise Misfit("is not a single text, number or date")
    typed = _CHECKS[prop.type](prop, value)
    if isinstance(typed, dt.datetime | dt.time):
        digits = 0 if prop.precision is None and version == 4 else 6 if prop.precision is None else prop.precision
        digits = min(digits, 3 if version == 2 else 6)  # V2 counts in milliseconds
        if typed.microsecond % 10 ** (6 - digits):
            raise Misfit(f"has more than {digits} decimals of a second")
    return typed


def misfit(prop: Property, version: Version, value: Any) -> str | None:
    """The limit that the value breaks, if any."""
    try:
        checked(prop, value, version)
    except Misfit as limit:
        return str(limit)
    return None


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float | Decimal) and not (
        Decimal(value).is_finite() and abs(Decimal(value).adjusted()) <= 400
    ):
        raise Misfit("is not a number that the system can hold")
    return f"{value:f}" if isinstance(value, Decimal) else key_text(value)


def _string(prop: Property, value: Any) -> str:
    if isinstance(value, bool) and prop.max_length == 1:  # an ABAP flag that the service left as text
        return "X" if value else ""
    text = _text(value).rstrip(" ")  # SAP pads with blanks, so these are no part of the value
    if prop.format == "NonNegative" and not ((text := text.strip()).isdigit() and text.isascii()):
        raise Misfit("must be digits only")
    if UNSENDABLE.search(text):
        raise Misfit("holds a character that cannot be sent")
    length = len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2
    if prop.max_length and length > prop.max_length:
        raise Misfit(f"is longer than {prop.max_length} character{'' if prop.max_length == 1 else 's'}")
    return text


def _boolean(prop: Property, value: Any) -> bool:
    if (truth := _TRUTHS.get(_text(value).strip().lower())) is None:
        raise Misfit("is not true, false, X, yes, no, 1 or 0")
    return truth


def _decimal(prop: Property, value: Any) -> Decimal:
    sign, whole, fraction = number_parts(_text(value))
    if prop.scale is not None and len(fraction) > prop.scale:
        raise Misfit(f"has more than {prop.scale} decimals")
    if prop.precision and prop.scale is not None and len(whole) > prop.precision - prop.scale:
        raise Misfit(f"has more than {prop.precision - prop.scale} digits before the decimal point")
    if prop.precision and len(whole + fraction) > prop.precision:
        raise Misfit(f"has more than {prop.precision} digits")
    return Decimal(f"{sign}{whole or 0}.{fraction}") if whole or fraction else Decimal(0)


def _integer(prop: Property, value: Any) -> int:
    return whole_number(_text(value), _INTEGERS[prop.type])


def _float(prop: Property, value: Any) -> float:
    return finite_float(_text(value))


def _is_day(prop: Property) -> bool:
    return prop.type == "Date" or (prop.type == "DateTime" and prop.format == "Date")


def _moment(prop: Property, value: Any) -> dt.date | None:
    text = value.isoformat() if isinstance(value, dt.date) else _text(value).strip()
    if text == _NO_DATE:
        return None
    if not _DATE.fullmatch(text):
        raise Misfit("is not a date like 2026-12-31 or 20261231")
    try:
        moment = dt.datetime.fromisoformat(text)
        in_utc = moment.astimezone(dt.UTC) if moment.tzinfo else moment.replace(tzinfo=dt.UTC)
    except (ValueError, OverflowError):
        raise Misfit("is not a date that exists") from None
    if _is_day(prop) and moment.time() != dt.time():
        raise Misfit("has a time of day, and the property holds only a date")
    return moment.date() if _is_day(prop) else in_utc


def _time(prop: Property, value: Any) -> dt.time:
    with suppress(ValueError):
        if _TIME.fullmatch(text := _text(value).strip()):
            return dt.time.fromisoformat(text)
    raise Misfit("is not a time like 23:59:00 or 235900")


def _guid(prop: Property, value: Any) -> str:
    try:
        return str(uuid.UUID(_text(value).strip()))
    except ValueError:
        raise Misfit("is not a GUID") from None


def _binary(prop: Property, value: Any) -> bytes:
    try:
        content = value if isinstance(value, bytes) else bytes.fromhex(_text(value))
    except ValueError:
        raise Misfit("is not bytes in hexadecimal") from None
    if prop.max_length and len(content) > prop.max_length:
        raise Misfit(f"is longer than {prop.max_length} bytes")
    return content


_CHECKS: dict[str, Callable[[Property, Any], Any]] = {
    "String": _string,
    "Boolean": _boolean,
    "Decimal": _decimal,
    "Guid": _guid,
    "Binary": _binary,
    **dict.fromkeys(_INTEGERS, _integer),
    **dict.fromkeys(["Double", "Single"], _float),
    **dict.fromkeys(["Date", "DateTime", "DateTimeOffset"], _moment),
    **dict.fromkeys(["Time", "TimeOfDay"], _time),
}


def as_text(value: Any) -> str:
    """For a person, and for the ledger. Equal values read the same, and `checked` takes the text back."""
    return value if isinstance(value, str) else key_text(value).replace("+00:00", "Z")


def to_json(prop: Property, value: Any, version: Version) -> Any:
    """For orjson. None empties the property."""
    if value is None:
        return "" if prop.type == "String" else None
    if isinstance(value, str | bool):
        return value
    if isinstance(value, bytes):
        return (base64.b64encode if version == 2 else base64.urlsafe_b64encode)(value).decode()
    if version == 4:
        return as_text(value) if isinstance(value, dt.date | dt.time) else orjson.Fragment(as_text(value))
    if isinstance(value, dt.date):
        moment = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time(), dt.UTC)
        return f"/Date({(moment - _EPOCH) // _MILLISECOND}{'+0000' if prop.type == 'DateTimeOffset' else ''})/"
    if isinstance(value, dt.time):
        return f"PT{value.hour:02}H{value.minute:02}M{value.isoformat()[6:]}S"
    return value if prop.type in _INTEGERS and prop.type != "Int64" else as_text(value)


def from_json(prop: Property, value: Any) -> Any:
    """What a service of either version has sent. A value that is not of its declared type stays as it came."""
    if value is None or prop.type in ("String", "Boolean") or not is_supported(prop):
        return value
    if value == "":
        return None
    with suppress(ValueError, TypeError, ArithmeticError):
        return _from_json(prop, str(value))
    return value


def _from_json(prop: Property, text: str) -> Any:
    check = _CHECKS[prop.type]
    if check is _moment:
        if ticks := _TICKS.fullmatch(text):
            moment = _EPOCH + int(ticks[1]) * _MILLISECOND - dt.timedelta(minutes=int(ticks[2] or 0))
        else:
            moment = dt.datetime.fromisoformat(text)
        if _is_day(prop):
            return moment.date()
        return moment.astimezone(dt.UTC) if moment.tzinfo else moment.replace(tzinfo=dt.UTC)
    if check is _time and (parts := _DURATION.fullmatch(text)):
        hours, minutes, seconds = (float(part or 0) for part in parts.groups())
        return (_EPOCH + dt.timedelta(hours=hours, minutes=minutes, seconds=seconds)).time()
    readers: dict[Any, Callable[[str], Any]] = {
        _time: dt.time.fromisoformat,
        _decimal: Decimal,
        _integer: int,
        _float: float,
        _guid: str.lower,
        _binary: lambda text: base64.urlsafe_b64decode(text + "=="),
    }
    return readers[check](text)


def are_equal(prop: Property, sent: Any, found: Any) -> bool:
    """Leading zeros count only where they do not fill the field: 4711 is 0000004711, but 1067 is not 01067."""
    if not isinstance(sent, str) or not isinstance(found or "", str):
        return bool(sent == found)
    one, other = (_stored(prop, text) for text in (sent, found or ""))
    if one == other:
        return True
    is_padded = prop.format == "NonNegative" or _fills(prop, one) or _fills(prop, other)
    return is_padded and one.isdigit() and other.isdigit() and one.lstrip("0") == other.lstrip("0")


def identity(prop: Property, value: Any) -> str:
    """One text for all the spellings in which a system may give an identifying value back."""
    text = _stored(prop, as_text(value))
    may_convert = prop.type == "String" and (prop.format is not None or _fills(prop, text))
    return (text.lstrip("0") or "0") if may_convert and text.isdigit() else text


def _stored(prop: Property, text: str) -> str:
    return text.rstrip(" ").upper() if prop.format == "UpperCase" else text.rstrip(" ")


def _fills(prop: Property, text: str) -> bool:
    return len(text) in (prop.max_length, _MATERIAL_DIGITS)
