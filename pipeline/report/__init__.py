"""One self-contained HTML page about a folder of events."""

from pipeline.report.page import write_report

__all__ = ["write_report"]
