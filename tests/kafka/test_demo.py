import pytest

from tests.kafka.harness import redwatch


@pytest.mark.parametrize("embedded", [True, False])
def test_the_demo_finds_what_it_planted_and_ends(request, tmp_path, embedded):
    broker = () if embedded else ("--broker", request.getfixturevalue("kafka").address)
    done = redwatch("demo", "--out", tmp_path, *broker)
    assert done.returncode == 0, done.stderr
    assert "MISSED" not in done.stdout
    assert all(words in done.stdout for words in ("bedroom_humidity is", "freezer_temperature", "Shift"))
    assert len((tmp_path / "density.jsonl").read_text().splitlines()) > 17_000
    assert "freezer_temperature" in (tmp_path / "report.html").read_text()
