"""Rules that regroup, rename, ignore and retype variables."""

import re
from functools import cache

from pipeline.records import Kind
from pipeline.settings.units import Section

PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_PIECE = re.compile(r"\{[A-Za-z_]\w*\}|\*+|.", re.DOTALL)
# Matching takes time that grows as the name's length to this power.
_MOST_WILDCARDS = 4


class Rule(Section, frozen=True):
    """One `[[rule]]` table. Every rule that matches applies, in order, so later rules win."""

    # Which sources: by entity id, MQTT topic or default stream key; by Kafka topic; by tags.
    match: tuple[str, ...] = ("*",)
    topic: tuple[str, ...] = ("*",)
    tags: dict[str, str] = {}

    stream: str | None = None
    # What the source is called in its variables' names. "" says that it has the stream to itself.
    name: str | None = None
    rename: dict[str, str] = {}
    ignore: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    kinds: dict[str, Kind] = {}

    def __post_init__(self) -> None:
        if self.stream == "":
            raise ValueError("`stream` cannot be empty")
        if not (self.match and self.topic):
            raise ValueError("`match` and `topic` cannot be empty lists: leave one out to match everything")
        changes = self.stream or self.rename or self.ignore or self.include or self.kinds
        if not changes and self.name is None:
            raise ValueError(
                "the rule does nothing: give it `stream`, `name`, `rename`, `ignore`, `include` or `kinds`"
            )
        if "" in self.rename.values() or len(set(self.rename.values())) < len(self.rename):
            raise ValueError("`rename` must give each variable a name of its own")
        known = set(self.tags)
        for patterns in (self.match, self.topic, *((pattern,) for pattern in self.tags.values())):
            known |= set.intersection(*(set(compile_pattern(pattern).groupindex) for pattern in patterns))
        for field in ("stream", "name"):
            for placeholder in PLACEHOLDER.findall(getattr(self, field) or ""):
                if placeholder not in known:
                    raise ValueError(
                        f"`{field}` uses {{{placeholder}}}, which nothing captures: put {{{placeholder}}} "
                        f'in every pattern of `match`, or add tags = {{ {placeholder} = "*" }}'
                    )


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """`*` is any text, `?` is one character, and `{word}` captures as little as it can within one level.

    >>> compile_pattern("sensor.{room}_*").fullmatch("sensor.attic_air_quality")["room"]
    'attic'
    """
    names = PLACEHOLDER.findall(pattern)
    if len(set(names)) < len(names):
        raise ValueError(f"the pattern {pattern!r} uses a placeholder twice")
    if len(names) + len(re.findall(r"\*+", pattern)) > _MOST_WILDCARDS:
        raise ValueError(f"the pattern {pattern!r} has more than {_MOST_WILDCARDS} wildcards")
    if {"+", "#"} & set(pattern.split("/")):
        raise ValueError(f"the pattern {pattern!r} has an MQTT wildcard: write * instead of + or #")
    return re.compile(_PIECE.sub(lambda piece: _translate(piece[0]), pattern), re.DOTALL)


def _translate(piece: str) -> str:
    if piece[0] == "*":
        return ".*?"
    if piece == "?":
        return "."
    return f"(?P<{piece[1:-1]}>[^/]+?)" if len(piece) > 1 else re.escape(piece)
