"""Typed, frozen settings. Nothing here reads a file or the environment."""

from pipeline.settings.stream import StreamSettings
from pipeline.settings.units import milliseconds
from pipeline.settings.whole import Settings

__all__ = ["Settings", "StreamSettings", "milliseconds"]
