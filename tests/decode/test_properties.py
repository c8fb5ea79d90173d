import json
from itertools import product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline.decode import Decoder, encode_reading
from pipeline.decode.flat_parser import FlatParser
from pipeline.decode.recognise import FORMATS
from pipeline.decode.shaper import Shaper
from pipeline.records import Kind, Reading, UnreadableError
from pipeline.settings import Settings
from tests.decode.promises import DECODERS, check_reading, check_record
from tests.decode.samples import SAMPLES, T0, as_bytes, whole

seeded = settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
EVERY_DECODER = (*DECODERS, *(Decoder(Settings(format=name)) for name in FORMATS))

samples = st.sampled_from(SAMPLES)
keys = st.none() | samples.map(lambda sample: sample.key) | st.binary(max_size=12)
timestamps = st.none() | st.just(T0) | st.integers(-(2**63), 2**63 - 1)
names = st.sampled_from(["a", "b", "c", "e", "time", "ts", "t", "key", "_x", "a b", "state"]) | st.text(
    max_size=4
)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(),
    st.integers(),
    st.text(max_size=6),
    st.sampled_from(
        ["ON", "2", "nan", "2026-03-02T07:15:00Z", "2026-10-25 02:30:00", "20260302", T0, T0 * 10**6]
    ),
)


@seeded
@given(keys, st.binary(max_size=60), timestamps)
def test_any_bytes(key, payload, timestamp):
    check_record(key, payload, timestamp, EVERY_DECODER)


@seeded
@given(samples, st.integers(0, 400), st.integers(0, 8), st.binary(max_size=3), timestamps)
def test_real_messages_with_damaged_bytes(sample, at, removed, added, timestamp):
    payload = as_bytes(sample.payload)
    at %= len(payload)
    check_record(sample.key, payload[:at] + added + payload[at + removed :], timestamp, EVERY_DECODER)


def slots(node):
    """Every place in a JSON document that holds a value."""
    if isinstance(node, dict | list):
        for name in node if isinstance(node, dict) else range(len(node)):
            yield node, name
            yield from slots(node[name])


@pytest.mark.slow
def test_real_messages_with_each_field_of_each_wrong_type():
    for sample in SAMPLES:
        if isinstance(sample.payload, dict | list):
            document = json.loads(json.dumps(sample.payload))
            for node, name in list(slots(document)):
                right = node[name]
                for node[name] in (None, True, -1e308, 10**400, "", "x", [], [[1]], {}, {"a": {}}):
                    check_record(sample.key, document, T0)
                node[name] = right


@seeded
@given(keys, samples, timestamps)
def test_any_message_under_any_key(key, sample, timestamp):
    check_record(key, sample.payload, timestamp, EVERY_DECODER)


@seeded
@given(
    st.sampled_from(["home", "other", None]),
    st.lists(st.dictionaries(names, scalars, max_size=4), max_size=3),
    timestamps,
)
def test_the_short_cut_agrees_with_the_long_way(key, messages, timestamp):
    for message in messages:
        check_record(key, message, timestamp)


STATES = ["21.5", "0", "on", "heat", "unavailable", "", "2026-03-02T07:15:00Z", "20260302", "1e999"]
UPDATES = [
    "2026-03-02T07:15:00.5+00:00",
    "2026-03-02T07:15:00",
    "2026-03-02T09:00:00Z",
    "1970-01-01T00:00:00Z",
    "x",
]
ATTRIBUTES = [{}, {"state_class": "total_increasing"}, {"device_class": "battery"}, {"current_position": 0}]


@pytest.mark.parametrize("entity", ["sensor.hall", "switch.fan", "cover.blind", "event.button"])
@pytest.mark.parametrize("chosen", [{}, {"nominal": ["*"]}, {"rule": [{"kinds": {"*": "gauge"}}]}])
def test_an_entity_reads_alike_whatever_it_sent_before(entity, chosen):
    decoder, cases = Decoder(Settings(**chosen)), list(product(ATTRIBUTES, STATES, UPDATES, (None, T0)))

    def outcome(read, attributes, state, updated, timestamp):
        fields = {"entity_id": entity, "state": state, "attributes": attributes, "last_updated": updated}
        try:
            return read("home", entity.encode(), as_bytes(fields), timestamp)
        except UnreadableError as error:
            return str(error)

    for case in (*cases, *reversed(cases)):
        assert outcome(decoder.decode, *case) == outcome(
            lambda *record: decoder.explain(*record).readings, *case
        )


DEVICE_VALUES = [None, True, 0, 21.5, 999, 1000.0, 10**400, "", "7", "3000", "single", {}, {"a": 1}, [[]], T0]
DEVICE_FIELDS = ["voltage", "pressure", "energy", "gas", "action", "battery", "last_seen", "update", "a", "b"]


@pytest.mark.parametrize("field", [*DEVICE_FIELDS, "entity_id", "metrics"])
def test_a_device_reads_alike_whatever_it_sent_before(field):
    for others, before, value in product(({}, {"state": "ON", "power": 3}), DEVICE_VALUES, DEVICE_VALUES):
        check_record("zigbee2mqtt/plug", others | {field: before}, T0)
        check_record("zigbee2mqtt/plug", others | {field: value}, T0 if others else None)


@pytest.mark.parametrize(
    ("key", "fields"),
    [
        (
            "sensor.hall",
            {"entity_id": "sensor.hall", "attributes": {}, "last_updated": "2026-03-02T07:15:00Z"},
        ),
        ("zigbee2mqtt/plug", {"voltage": 230, "update": {"state": "idle"}}),
    ],
)
def test_a_source_that_is_known_needs_no_format(key, fields, monkeypatch):
    decoder = Decoder(Settings())
    decoder.decode("home", key.encode(), as_bytes(fields | {"state": "1"}), T0)
    monkeypatch.delattr(Decoder, "_read")
    (second,) = decoder.decode("home", key.encode(), as_bytes(fields | {"state": "2"}), T0)
    assert 2.0 in second.values.values()


def test_the_short_cut_is_taken_for_flat_json():
    quick = FlatParser(Settings(), Shaper(Settings(), set()))
    for value, meant in ((1, 1.0), (None, None), ("ON", "on"), (2, 2.0)):
        payload = as_bytes({"time": "2026-03-02T07:15:00Z", "a b": value})
        assert quick.decode("t", b"home", payload, None) == [whole({"a b": meant}, T0)]


@seeded
@given(
    st.builds(
        Reading,
        key=st.sampled_from(["home", "zigbee2mqtt/air", " padded", '"quoted"', "\1"]),
        time=st.none() | st.just(T0) | st.integers(-(10**13), 10**14),
        values=st.dictionaries(
            names.filter(bool),
            st.none()
            | st.floats(allow_nan=False, allow_infinity=False)
            | st.sampled_from(["2", "ON", "heat", ""]),
            min_size=1,
            max_size=3,
        ),
        joined=st.booleans(),
        kinds=st.none() | st.dictionaries(names, st.sampled_from(Kind), max_size=1),
        clears=st.sampled_from([None, None, "", "a."]),
    )
)
def test_an_encoded_reading_decodes_to_itself(reading):
    check_reading(reading)


def test_a_plain_reading_is_sent_as_flat_json():
    sent = json.loads(encode_reading(whole({"a": 1.5, "b": "on", "c": None}, T0 + 250)))
    assert sent == {"time": "2026-03-02T07:15:00.250000Z", "a": 1.5, "b": "on", "c": None}
