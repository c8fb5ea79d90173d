"""From one key's readings to its instances."""

from pipeline.join.joiner import Joiner, JoinState

__all__ = ["JoinState", "Joiner"]
