"""Coverage-guided fuzzing of the decoder: `python -m tests.decode.fuzz -max_total_time=120`.

It needs the `fuzz` extra. Keep what it finds as a case in `test_bad_input.py`.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pipeline.decode"]):
    from pipeline.decode import Decoder

from pipeline.decode.recognise import FORMATS
from pipeline.settings import Settings
from tests.decode.promises import DECODERS, check_record
from tests.decode.samples import SAMPLES, T0, as_bytes

CHOICES = (*DECODERS, *(Decoder(Settings(format=name)) for name in FORMATS))


def try_input(data):
    """An input is a byte that picks the decoder, the key, a line break, and the payload."""
    if data:
        key, _, payload = data[1:].partition(b"\n")
        check_record(key or None, payload, T0 if data[0] < 128 else None, [CHOICES[data[0] % len(CHOICES)]])


def main():
    with tempfile.TemporaryDirectory() as corpus:
        for number, sample in enumerate(SAMPLES):
            seed = b"\0" + (as_bytes(sample.key) or b"") + b"\n" + as_bytes(sample.payload)
            Path(corpus, str(number)).write_bytes(seed)
        sealed = b'\0\n{"redwatch":1,"key":"a","time":5,"values":{"a":1},"kinds":{"a":"angle"},"clears":""}'
        Path(corpus, "sealed").write_bytes(sealed)
        atheris.enabled_hooks.add("RegEx")
        atheris.Setup([sys.argv[0], corpus, "-max_len=1024", "-timeout=10", *sys.argv[1:]], try_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
