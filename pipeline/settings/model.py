"""Settings of the density model."""

from typing import Literal

from pipeline.limits import VARIABLES_PER_KEY
from pipeline.settings.units import Section, milliseconds


class ModelSettings(Section, frozen=True):
    """The `[model]` table. docs/density.md explains each setting."""

    landmarks: int = 16
    representatives: int = 88
    theta: int | None = None
    mahalanobis: float | None = None
    memory: str = "14d"
    smallest_probability: float = 0.001
    chain: Literal["linear", "edo"] = "linear"
    norm: float = 2.0
    neighbours: int = 3

    def __post_init__(self) -> None:
        ranges = {
            "landmarks": (1, VARIABLES_PER_KEY + 1),
            "representatives": (1, 1024),
            "theta": (2, 10_000),
            "mahalanobis": (0.01, 1000),
            "smallest_probability": (1e-6, 0.03),
            "neighbours": (1, 1024),
        }
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise ValueError(f"model.{name} must be between {low:g} and {high:g}, not {value}")
        if not 0 < self.norm <= 2:
            raise ValueError(f"model.norm must be above 0 and at most 2, not {self.norm}")
        if self.chain not in ("linear", "edo"):
            raise ValueError(f"model.chain must be 'linear' or 'edo', not {self.chain!r}")
        if milliseconds(self.memory) <= 0:
            raise ValueError("model.memory must be longer than zero")
