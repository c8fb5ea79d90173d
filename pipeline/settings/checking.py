"""From plain data to settings, with each mistake traced to its setting and given a likely fix.

No message repeats a value, unless it was picked from a list or a section's own check names it.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec

from pipeline.settings.stream import StreamSettings
from pipeline.settings.units import Section
from pipeline.settings.whole import Settings, overlay

SettingPath = tuple[str | int, ...]

_SECRET = re.compile(r"password|secret|token|credential|jaas", re.IGNORECASE)
_WANTED = {int: "a whole number", float: "a number", bool: "true or false", str: "text in quotes"}


class Mistake(Exception):
    def __init__(self, path: SettingPath, text: str) -> None:
        self.path = path
        self.text = text


def check_settings(fields: dict[str, Any]) -> Settings:
    """Raises Mistake."""
    general = _tidy({name: value for name, value in fields.items() if name != "keys"}, Settings, ())
    _build(general, Settings, (), {})
    defaults = {name: value for name, value in general.items() if name in StreamSettings.__struct_fields__}
    keys = _tidy(fields.get("keys", {}), dict[str, StreamSettings], ("keys",))
    for pattern, changes in keys.items():
        _build(changes, StreamSettings, ("keys", pattern), defaults)
    return msgspec.convert(general | {"keys": keys}, Settings)


def plain_settings(section: type = Settings) -> Iterator[SettingPath]:
    """The settings that one piece of text can give: single values and lists of text."""
    for name, kind in _fields(section).items():
        if _is_section(kind):
            yield from ((name, *path) for path in plain_settings(kind))
        elif get_origin(kind) is not dict and not any(map(_is_section, get_args(kind))):
            yield (name,)


def from_text(path: SettingPath, text: str) -> Any:
    """A flag's or a variable's text as its setting's type. What does not fit is left for the check."""
    kind: Any = Settings
    for name in path:
        kind = _fields(kind)[str(name)]
    if get_origin(kind) is tuple:
        return [part.strip() for part in text.split(",") if part.strip()]
    for option in (int, float, bool):
        if option in _options(kind):
            with suppress(msgspec.ValidationError):
                return msgspec.convert(text.strip(), option, strict=False)
    return text


@cache
def _fields(section: type) -> dict[str, Any]:
    hints = get_type_hints(section)
    return {name: hints[name] for name in section.__struct_fields__}  # type: ignore[attr-defined]


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def _options(kind: Any) -> list[Any]:
    options = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
    return [option for option in options if option is not NoneType]


def _tidy(value: Any, kind: Any, path: SettingPath) -> Any:
    """Checks names and types. One piece of text may stand for a list of one."""
    name = next((step for step in reversed(path) if isinstance(step, str)), "")
    if _is_section(kind) or get_origin(kind) is dict:
        if not isinstance(value, dict):
            raise Mistake(path, f"`{name}` must be a table: {_table_example(path)}")
        if not _is_section(kind):
            return {key: _tidy(item, get_args(kind)[1], (*path, key)) for key, item in value.items()}
        fields = _fields(kind)
        for key in value:
            if key not in fields:
                raise Mistake((*path, key), _unknown(key, fields, path))
        return {key: _tidy(item, fields[key], (*path, key)) for key, item in value.items()}
    if get_origin(kind) is tuple:
        item_kind = get_args(kind)[0]
        if _is_section(item_kind) and not isinstance(value, list):
            raise Mistake(path, f"start each {name} with [[{name}]], in double brackets")
        items = value if isinstance(value, list | tuple) else [value]
        return [_tidy(item, item_kind, (*path, index)) for index, item in enumerate(items)]
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        raise Mistake(path, _wrong_type(name, value, kind)) from None
    return value


def _table_example(path: SettingPath) -> str:
    if path[0] == "keys" and len(path) < 3:
        return 'write [keys."home-*"] on a line, and its settings below it'
    if len(path) == 1:
        return f"write [{path[0]}] on a line, and its settings below it"
    return 'write it like { name = "value" }'


def _wrong_type(name: str, value: Any, kind: Any) -> str:
    if isinstance(value, dict) and value:
        return f'`{name}` cannot be a table. A name with a dot needs quotes: "{name}.{next(iter(value))}"'
    choices = [
        str(choice.value if isinstance(choice, Enum) else choice)
        for option in _options(kind)
        for choice in _choices(option)
    ]
    if choices:
        listed = ", ".join(f'"{choice}"' for choice in choices)
        return f"`{name}` must be one of {listed}{_did_you_mean(str(value), choices)}"
    return f"`{name}` must be " + " or ".join(
        _WANTED.get(option, "another type") for option in _options(kind)
    )


def _choices(option: Any) -> Iterable[Any]:
    if get_origin(option) is Literal:
        return get_args(option)
    return option if isinstance(option, type) and issubclass(option, Enum) else ()


def _did_you_mean(word: str, known: Iterable[str]) -> str:
    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    return f": did you mean `{by_lower[close[0]]}`?" if close else ""


def _unknown(name: str, known: Iterable[str], table: SettingPath) -> str:
    per_key = table[:1] == ("keys",)
    for *home, setting in plain_settings():
        if setting == name:
            if per_key and (*home, setting)[0] not in StreamSettings.__struct_fields__:
                return f"`{name}` cannot differ by key: set it at the top, or use a [[rule]]"
            if not home:
                return f"`{name}` does not belong in this table: move it above the table's heading"
            heading = f'keys."{table[1]}".{home[0]}' if per_key else home[0]
            return f"`{name}` belongs under [{heading}]"
    return f"unknown setting `{name}`" + (_did_you_mean(name, known) or f": use one of {', '.join(known)}")


def _build(given: dict[str, Any], section: type, path: SettingPath, defaults: dict[str, Any]) -> None:
    """Runs each section's own checks, the innermost first."""
    for name, value in given.items():
        kind = _fields(section)[name]
        if _is_section(kind):
            _build(value, kind, (*path, name), defaults.get(name, {}))
        elif get_origin(kind) is tuple and _is_section(get_args(kind)[0]):
            for index, item in enumerate(value):
                _build(item, get_args(kind)[0], (*path, name, index), {})
    if (problem := _problem(overlay(defaults, given), section)) is None:
        return
    named = [name for name in re.findall(r"`(\w+)`", problem) if name in given]
    # A check that names no setting is traced by leaving them out in turn.
    needed = (
        name
        for name in given
        if _problem(overlay(defaults, {key: given[key] for key in given if key != name}), section) != problem
    )
    culprit = next(iter(named), None) or next(needed, None)
    for secret in _secrets(given):
        problem = problem.replace(secret, "***")
    raise Mistake((*path, culprit) if culprit else path, problem)


def _problem(fields: dict[str, Any], section: type) -> str | None:
    try:
        msgspec.convert(fields, section)
    except msgspec.ValidationError as error:
        return str(error).partition(" - at `$")[0]
    return None


def _secrets(fields: dict[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _secrets(value)
        elif value and isinstance(value, str) and _SECRET.search(name):
            yield value
