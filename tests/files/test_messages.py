"""JSON Lines and dumps of topics."""

import json

import pytest

from pipeline.records import Reading, UnreadableError
from tests.files.reading import at, read

T = "2026-03-02T07:15:00"
NOW = at(T)


def dumped(payload, key=None, partition=0, ts=NOW):
    record = {"topic": "home", "partition": partition, "offset": 0, "ts": ts, "key": key, "payload": payload}
    return json.dumps(record) + "\n"


def entity(name, second):
    return json.dumps({"entity_id": f"sensor.{name}", "state": "1", "last_updated": NOW // 1000 + second})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_json_lines_follow_the_rules_of_tables(encoding):
    lines = f'{{"key": "Küche", "time": "{T}", "x": 1}}\r\n\n{{"x": 2, "date": 0.87}}'
    assert read(lines.encode(encoding)).readings == [
        Reading("Küche", NOW, {"x": 1.0}),
        Reading("default", None, {"x": 2.0, "date": 0.87}),
    ]


def test_a_field_named_by_a_flag_must_be_there():
    assert read('{"room": "attic", "x": 1}', key="room").readings[0].key == "attic"
    with pytest.raises(UnreadableError, match=r"--key names the field 'rom'.* Did you mean 'room'"):
        read('{"room": "attic", "x": 1}', key="rom")


@pytest.mark.parametrize(
    "bad", ['{"x": ', "oops", "[" * 100_000, '{"x": "' + "y" * 9_000_000 + '"}'], ids=len
)
@pytest.mark.parametrize("good", ['{"x": 1}\n', dumped('{"x": 1}')], ids=["lines", "dump"])
def test_a_bad_line_is_rejected_and_the_rest_is_read(good, bad):
    result = read(bad + "\n" + good + "\n" + bad + "\n" + good)
    assert (result.values, list(result.reasons)) == ([{"x": 1.0}] * 2, [1, 4])


def test_json_lines_may_spell_dates_as_tables_do():
    lines = '{"time": "02/03/2026 08:15", "x": 1}\n{"time": "soon", "x": 2}\n'
    with pytest.raises(UnreadableError, match=r"line 1: '02/03/2026 08:15' .* --date-order"):
        read(lines)
    result = read(lines + '{"time": "13/03/2026 08:15", "x": 3}', timezone="Europe/Berlin")
    assert (result.times, list(result.reasons)) == ([NOW, at("2026-03-13T07:15")], [2])


def test_line_protocol():
    (reading,) = read(f"air,room=den co2=702i {NOW}000000\n").readings
    assert (reading.key, reading.time, list(reading.values.values())) == ("den", NOW, [702.0])


def test_a_dump_gives_each_message_its_key_and_timestamp():
    result = read(dumped('{"x": 1}', "attic") + dumped(None, "gone") + dumped({"x": 2}, "attic", ts=-1))
    assert result == ([Reading("attic", NOW, {"x": 1.0}), Reading("attic", None, {"x": 2.0})], [], [])


def test_a_dump_keeps_the_raw_bytes_of_a_message():
    line = dumped('\0\0\0\0@{"x": 1}', "attic").encode().replace(b"@", b"\xe9")
    assert read(line).values == [{"x": 1.0}]


def test_a_dump_is_merged_across_partitions_and_keeps_the_order_within_each():
    sent = NOW + 60_000
    runs = {"a": (0, 4, 1, 6), "b": (2, 3, 5)}
    dump = "".join(dumped(entity(name, s), None, p, sent) for p, name in enumerate(runs) for s in runs[name])
    assert [(time - NOW) // 1000 for time in read(dump).times] == [0, 2, 3, 4, 1, 5, 6]


def test_a_date_in_the_future_holds_no_partition_back():
    dump = dumped(entity("a", 10**9)) + dumped(entity("a", 1), ts=NOW + 1000)
    assert read(dump + dumped(entity("b", 2), None, 1, NOW + 2000)).times[-1] == NOW + 2000
