"""Seeded, simulated homes with faults planted in them."""

from pipeline.simulate.homes import Planted, Simulation, rounds, simulate
from pipeline.simulate.weather import STEP

__all__ = ["STEP", "Planted", "Simulation", "rounds", "simulate"]
