"""Shift tests: the exact one between two samples, and the calibrated one on a stream's windows."""

from pipeline.shift.history import History, HistoryState
from pipeline.shift.summary import ClosedWindow
from pipeline.shift.two_sample import JddResult, jdd_test
from pipeline.shift.windows import Windows, WindowsState

__all__ = ["ClosedWindow", "History", "HistoryState", "JddResult", "Windows", "WindowsState", "jdd_test"]
