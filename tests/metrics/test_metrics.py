import subprocess
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pipeline.events import AnomalyEvent, Cause, DensityEvent, ShiftCause, ShiftEvent, moment
from pipeline.limits import KEYS_WITH_SERIES
from pipeline.metrics import Board, DensityStatus, View, serve
from tests.support import need

AWKWARD = 'z"} 1\nredwatch_fake{key="\\'


def status(key, cause=None):
    latest = DensityEvent(key=key, seq=300, time=moment(5000), dimensions=1, log_density=-2.5, score=0.5)
    opened = {"id": "x", "key": key, "seq": 1, "time": None, "kind": "unusual", "state": "open", "score": 6.0}
    return DensityStatus(
        key, 5000, latest, [AnomalyEvent(**opened, variables=[Cause(name=cause)])] if cause else []
    )


def shift(key, p_value):
    window = {"window": 3, "window_start": moment(0), "window_end": moment(3_600_000), "n": 6}
    test = {
        "jdd": 0.3,
        "critical_value": 1.0,
        "ratio": p_value and 2.0,
        "p_value": p_value,
        "shifted": bool(p_value),
    }
    return ShiftEvent(key=key, **window, **test, variables=[ShiftCause(name="freezer")] if p_value else [])


@pytest.fixture
def scrape():
    board = Board()
    server = serve(board, "127.0.0.1", 0)

    def get(view):
        board.view = lambda: view
        with urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/metrics") as answer:
            return answer.read().decode()

    yield get
    server.shutdown()
    server.server_close()


def samples(text):
    found = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {
        (s.name.removeprefix("redwatch_"), *(v for _, v in sorted(s.labels.items()))): s.value for s in found
    }


def test_alerts_name_their_cause_and_users_text_stays_text(scrape):
    found = samples(
        scrape(View([status(AWKWARD, cause=AWKWARD)], [shift("moved", 0.001), shift("new", None)]))
    )
    assert found["log_density", AWKWARD] == -2.5
    assert found["last_reading_timestamp_seconds", AWKWARD] == 5
    assert (found["anomaly_open", AWKWARD, "unusual"], found["anomaly_open", AWKWARD, "stuck"]) == (1, 0)
    assert [name for name in found if name[0] == "cause_info"] == [
        ("cause_info", AWKWARD, "unusual", AWKWARD),
        ("cause_info", "moved", "shift", "freezer"),
    ]
    assert (found["shift_active", "moved"], found["shift_active", "new"]) == (1, 0)
    assert ("shift_p_value", "new") not in found
    assert not any(name[0] == "fake" for name in found)


def test_past_the_limit_alerting_keys_keep_their_series(scrape):
    quiet = [status(f"home-{n}") for n in range(KEYS_WITH_SERIES + 50)]
    found = samples(scrape(View([*quiet, status("zz", cause="damp")], [shift("zzz", 0.001)])))
    assert sum(name[0] == "log_density" for name in found) == KEYS_WITH_SERIES - 1
    assert found["anomaly_open", "zz", "unusual"] == found["shift_active", "zzz"] == 1
    assert found["keys_without_series",] == 52


def test_promtool_accepts_the_names(scrape):
    text = scrape(View([status("home", cause="damp")], [shift("home", 0.001)], {"sensors": 3}))
    done = subprocess.run(
        [need("promtool", "Prometheus"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
