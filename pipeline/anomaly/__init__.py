"""Scores, incidents and their explanations."""

from pipeline.anomaly.detector import Detector, DetectorState

__all__ = ["Detector", "DetectorState"]
