"""A reading as a message that decodes to the same reading."""

import msgspec

from pipeline.decode import envelope
from pipeline.decode.decoder import Decoder
from pipeline.events import moment
from pipeline.records import Reading, UnreadableError
from pipeline.settings import Settings

_PLAIN = Decoder(Settings())


def encode_reading(reading: Reading) -> bytes:
    """Flat JSON where that says everything, and otherwise an envelope. The Kafka key is `reading.key`.

    >>> encode_reading(Reading("home-1", 1772435700000, {"temperature": 21.5}))
    b'{"time":"2026-03-02T07:15:00Z","temperature":21.5}'
    """
    if reading.time is not None and not reading.joined and reading.kinds is None:
        flat = msgspec.json.encode({"time": moment(reading.time), **reading.values})
        try:
            # The record's timestamp is made to differ, so that it cannot stand in for the time.
            if _PLAIN.decode("", reading.key.encode(), flat, abs(reading.time) + 1) == [reading]:
                return flat
        except UnreadableError:
            pass
    return envelope.seal(reading)
