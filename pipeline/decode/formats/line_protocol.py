"""A parser of InfluxDB's line protocol: `measurement,tag=value field=1i,other="text" timestamp`."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pipeline.decode.message import quoted
from pipeline.records import UnreadableError

# Every repetition is possessive, so that no text makes the search go back.
_NAME = r"(?:[^\\, =\n]|\\.)++"
_TAG_VALUE = r"(?:[^\\, \n]|\\.)++"
_VALUE = r'"(?:[^"\\]|\\[\s\S])*+"|[^", \r\n]++'
_HEAD = rf"({_TAG_VALUE})((?:,{_NAME}={_TAG_VALUE})*+) ++"
_BLANK = r"(?:\s++|#[^\n]*+)*+"
_START = re.compile(rf'{_BLANK}{_HEAD}{_NAME}=["\d.tTfF+-]')
_LINE = re.compile(
    rf"{_HEAD}({_NAME}=(?:{_VALUE})(?:,{_NAME}=(?:{_VALUE}))*+)(?: ++(-?[0-9]{{1,19}}))?[ \r]*+(?:\n|\Z)"
)
_SKIP = re.compile(_BLANK)
_TAG = re.compile(rf",({_NAME})=({_TAG_VALUE})")
_FIELD = re.compile(rf"({_NAME})=({_VALUE}),?")
_NUMBER = re.compile(r"([+-]?[0-9]++)[iu]|[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_BOOLEANS = {"t": True, "true": True, "f": False, "false": False}


class Metric(NamedTuple):
    name: str
    tags: dict[str, str]
    fields: dict[str, Any]
    timestamp: object


def starts_like_a_line(text: str) -> bool:
    return _START.match(text) is not None


def parse(text: str) -> Iterator[Metric]:
    r"""
    >>> list(parse(r'air,room=guest\ room co2=640i,open=f 17'))
    [Metric(name='air', tags={'room': 'guest room'}, fields={'co2': 640.0, 'open': False}, timestamp=17)]
    """
    at = 0
    while (blank := _SKIP.match(text, at)) and (at := blank.end()) < len(text):
        line = _LINE.match(text, at)
        if line is None:
            number = text.count("\n", 0, at) + 1
            raise UnreadableError(
                f"line {number} is not `measurement,tag=value field=value timestamp`: {quoted(text[at:])}"
            )
        name, tags, fields, timestamp = line.groups()
        yield Metric(
            _unescape(name),
            {_unescape(tag): _unescape(value) for tag, value in _TAG.findall(tags)},
            {_unescape(field): _value(field, value) for field, value in _FIELD.findall(fields)},
            int(timestamp) if timestamp else None,
        )
        at = line.end()


def _unescape(text: str) -> str:
    return re.sub(r"\\([, =\\])", r"\1", text) if "\\" in text else text


def _value(field: str, text: str) -> str | float | bool:
    if text[0] == '"':
        return re.sub(r'\\(["\\])', r"\1", text[1:-1])
    if number := _NUMBER.fullmatch(text):
        return float(number[1] or text)
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    raise UnreadableError(f"the field {quoted(field)} holds {quoted(text)}: text needs double quotes")
