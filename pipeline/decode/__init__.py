"""Bytes to readings: one module per format, and the rules that regroup them."""

from pipeline.decode.decoder import Decoder, Explanation
from pipeline.decode.encode import encode_reading
from pipeline.decode.shaper import Ignored

__all__ = ["Decoder", "Explanation", "Ignored", "encode_reading"]
