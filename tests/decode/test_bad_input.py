import gzip

import pytest

from pipeline.decode import Decoder
from pipeline.limits import LABEL_BYTES, MESSAGE_BYTES, MESSAGE_DEPTH, NAME_BYTES
from pipeline.records import UnreadableError
from pipeline.settings import Settings
from tests.decode.promises import check_record
from tests.decode.samples import decode, state, whole, wrapped

LONG = "é" * (NAME_BYTES // 2) + "x"
HALF = MESSAGE_BYTES // 2 - 100


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def short(value):
    return ascii(value)[:30]


@pytest.mark.parametrize(
    ("key", "payload", "reason"),
    [
        ("home", '{"a": 21.', "not valid JSON"),
        ("zigbee2mqtt/air", '{"a": 21.', "not valid JSON"),
        ("home", '{"a": 1} {"a": 2}', "trailing characters"),
        ("home", r'{"a": "\ud800"}', "not valid JSON"),
        ("home", "hello there", "no known format"),
        ("home", "21.5", "no known format"),
        ("home", "[1, 2]", "must hold JSON objects"),
        ("home", b'{"a": "\xff"}', "not UTF-8"),
        ("home", b"\1\2\3", "binary"),
        ("home", gzip.compress(b"{}", mtime=0), "gzip"),
        (b"\xff", {"a": 1}, "key is not UTF-8"),
        ("home", b"\0\0\0\0\7\x02\x06abc", "Avro or Protobuf with Schema Registry id 7"),
        ("home", wrapped("bytes", "é!"), "not base64"),
        ("home", '{"a": 1}' + " " * MESSAGE_BYTES, "the limit is 1,048,576"),
        ("home", nested(MESSAGE_DEPTH + 1), "16 levels"),
        ("home", "[" * HALF + "]" * HALF, "16 levels"),
        ("home", wrapped("string", nested(MESSAGE_DEPTH + 1)), "16 levels"),
        (LONG, {"a": 1}, "stream key .* longer than 256 bytes"),
        ("home", {LONG: 1}, "variable name .* longer than 256 bytes"),
        ("home", {"": 1}, "variable name is empty"),
        (None, state("sensor." + "a" * NAME_BYTES, "1"), "longer than 256 bytes"),
        (None, "air a=1\nair b", "line 2 is not"),
        (None, "air a=1,b=warm", "needs double quotes"),
        (None, [{"n": "a", "v": 3, "scale_": 10}], "must be understood"),
        (None, [{"n": "a", "v": "warm"}], "must hold a number"),
        (None, [{"n": "a", "v": 1, "bver": 11}], "version 11"),
        ("home", {"redwatch": 2, "key": "a", "time": None, "values": {}}, "version 1"),
        ("home", {"redwatch": 1, "key": "a", "time": 2**62, "values": {}}, "outside the years"),
    ],
    ids=short,
)
def test_bad_input_is_rejected_with_its_reason(key, payload, reason):
    with pytest.raises(UnreadableError, match=reason):
        decode(key, payload)


def test_input_at_the_limits_is_read():
    name = "é" * (NAME_BYTES // 2)
    assert decode(name, {name: 1}) == [whole({name: 1.0}, key=name)]
    assert decode("home", '{"a": 1}'.ljust(MESSAGE_BYTES)) == [whole({"a": 1.0})]
    assert decode("home", nested(MESSAGE_DEPTH)) == [whole({".".join("a" * MESSAGE_DEPTH): 1.0})]


def test_a_long_label_is_cut_and_still_past_the_limit():
    assert decode("home", {"a": "x" * 9999}) == [whole({"a": "x" * (LABEL_BYTES + 1)})]


def test_bad_input_does_not_harm_the_next_message():
    decoder = Decoder(Settings())
    for bad in (b'{"time": "soon", "a": 1}', b'{"time": 1772435700, "a": 1', b"\xff"):
        with pytest.raises(UnreadableError):
            decoder.decode("t", b"home", bad, None)
        good = decoder.decode("t", b"home", b'{"time": 1772435700, "a": 1}', None)
        assert good == [whole({"a": 1.0}, 1_772_435_700_000)]


# Work that grew as the square of these sizes would take hours.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "payload"),
    [
        ("home", '{"' + '\\"' * HALF),
        ("home", '{"' + "a" * HALF + '":[' + "1," * (HALF // 2) + "1]}"),
        ("home", '{"time":"' + "1" * HALF + 'x"}'),
        ("home", '{"time":"' + "[a" * (HALF // 2) + '"}'),
        ("home", '{"a":' + "1" * HALF + "}"),
        ("home", '[{"bn":"' + "a" * HALF + '"}' + ',{"v":1}' * (HALF // 8) + "]"),
        ("home", "a" * HALF + " " + "b=1," * (HALF // 4) + "b=1"),
        ("home", "a" + ",b=c" * (HALF // 4) + " d=1 x"),
        ("home", "a b=" + "1" * HALF + "x"),
        ("zigbee2mqtt/a", {"_" * HALF: 1}),
        ("tele/a/SENSOR", {"_" * HALF: 1}),
        ("a/status/switch:0", {"_timer" * (HALF // 6) + "!": 1}),
        ("/" * HALF, "1"),
        ("zigbee2mqtt/a/" + "_" * HALF, "1"),
    ],
    ids=short,
)
def test_large_input_ends(key, payload):
    check_record(key, payload, 1_772_435_700_000)
