"""Coverage-guided fuzzing of the file readers: `python -m tests.files.fuzz -max_total_time=120`.

It needs `pip install atheris`. Keep what it finds as a test.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pipeline.files"]):
    import pipeline.files  # noqa: F401

from tests.files.test_properties import FLAGS, SAMPLES, outcome
from tests.files.test_spellings import SPELLINGS


def try_input(data):
    """An input is a byte that picks the flags, and the file."""
    if data:
        outcome(data[1:], **FLAGS[data[0] % len(FLAGS)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate([*SAMPLES, *SPELLINGS.values()]):
            Path(corpus, str(number)).write_bytes(b"\0" + (seed.encode() if isinstance(seed, str) else seed))
        atheris.Setup([sys.argv[0], corpus, "-max_len=512", "-timeout=20", *sys.argv[1:]], try_input)
        atheris.Fuzz()
