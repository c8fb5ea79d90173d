"""Tables, JSON Lines and dumps of topics, as readings."""

from pipeline.files.reader import read_file, read_files
from pipeline.files.remarks import Remarks

__all__ = ["Remarks", "read_file", "read_files"]
