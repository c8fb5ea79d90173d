"""RED: representative-based online estimation of densities."""

from pipeline.red.red import Red, RedState

__all__ = ["Red", "RedState"]
