from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from pipeline.cli import simulator
from pipeline.records import MINUTE, SECOND
from pipeline.simulate import STEP, simulate

END = 1_772_435_400_000


def test_history_comes_at_once_and_each_later_round_when_it_is_due(monkeypatch):
    now = [(END + 3 * MINUTE) / SECOND]
    clock = SimpleNamespace(time=lambda: now[-1], sleep=lambda seconds: now.append(now[-1] + seconds))
    monkeypatch.setattr(simulator, "time", clock)
    history, *later = [(now[-1] * SECOND, batch) for batch in simulator.live(25 * MINUTE, homes=1, seed=0)]
    assert history == (END + 3 * MINUTE, simulate(END, homes=1).readings)
    due = [END + STEP, END + 2 * STEP]
    assert [sent for sent, _ in later] == due
    assert [reading.time for _, batch in later for reading in batch] == due


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "give --broker"), (["--broker", "127.0.0.1:1", "--topic", "t", "--duration", "x"], "not a length")],
)
def test_wrong_use_is_explained(arguments, words):
    result = CliRunner().invoke(simulator.simulator, arguments)
    assert result.exit_code == 2
    assert words in result.output
