import pytest

from pipeline.engine import Engine
from pipeline.limits import VARIABLES_PER_KEY
from pipeline.records import MINUTE, Reading
from pipeline.settings import Settings

START = 1_772_409_600_000


def status_after(*rounds):
    engine = Engine(Settings())
    for minute, values in enumerate(rounds):
        engine.process([Reading("home", START + minute * MINUTE, values)])
    status = engine.status("home")
    return {each.name for each in status.variables}, {each.name for each in status.left_out}


def test_in_a_large_home_watched_and_critical_variables_come_before_context():
    lights = {f"light_{number}": "on" for number in range(600)}
    kept, left_out = status_after(*[lights | {"freezer": -19.0, "smoke": "off"}] * 3)
    assert {"freezer", "smoke"} < kept
    assert (len(kept), len(left_out), kept & left_out) == (VARIABLES_PER_KEY, 602 - VARIABLES_PER_KEY, set())


def test_stray_fields_give_way_to_a_sensor_that_keeps_reporting():
    strays = {f"field_{number}": 1.0 for number in range(300)}
    assert "freezer" in status_after(strays, {"freezer": -19.0}, {"freezer": -19.1})[0]


@pytest.mark.slow
@pytest.mark.parametrize("joined", [False, True])
def test_a_stray_message_is_gone_from_the_snapshot_after_a_day(joined):
    def stored(strays):
        rows = [{"freezer": -19 + step % 7 / 10} for step in range(4 * 144)]
        rows[2 * 144] |= {f"field_{number}": float(number) for number in range(strays)}
        engine = Engine(Settings())
        engine.process([Reading("home", START + 10 * MINUTE * i, row, joined) for i, row in enumerate(rows)])
        assert [each.name for each in engine.status("home").variables] == ["freezer"]
        return len(engine.state().keys[0].stream.body)

    assert stored(300) < 1.5 * stored(0)
