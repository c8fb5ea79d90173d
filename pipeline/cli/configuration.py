"""Settings from flags, then the environment, then a TOML file, then defaults."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from pipeline.cli.options import WrongUse
from pipeline.settings import Settings


def load_settings(flags: dict[str, Any], config: str | None) -> Settings:
    """`flags` holds each flag's text by setting name; None and () mean not given."""
    fields = tomllib.loads(Path(config).read_text()) if config else {}
    for name, text in flags.items():
        if text not in (None, ()):
            fields[name] = text.split(",") if name in ("variable", "nominal", "ignore") else text
    if str(fields.get("window")).isdigit():
        fields["window"] = int(fields["window"])
    try:
        return msgspec.convert(fields, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise WrongUse(str(error)) from None
