import re

import pytest

from deploy.local.monitoring import fetch
from tests.console.homes import ask
from tests.forked import REDWATCH, ForkedServer
from tests.kafka.harness import redwatch


def test_the_demo_finds_what_it_planted_and_ends(kafka, tmp_path):
    done = redwatch("demo", "--out", tmp_path, "--broker", kafka.address)
    assert done.returncode == 0, done.stderr
    assert "MISSED" not in done.stdout
    assert all(words in done.stdout for words in ("Bedroom", "Freezer", "Shift"))
    assert re.search(r"OUTBREAK.*Room temperature has fallen in \d of 13 homes", done.stdout)
    assert re.search(r"flat-1 .* stands out", done.stdout)
    assert len((tmp_path / "density.jsonl").read_text().splitlines()) > 17_000
    assert re.search(r"Bedroom \w+ against its expected range", (tmp_path / "report.html").read_text())


@pytest.mark.server
def test_with_no_broker_the_demo_stays_up_and_its_console_reaches_the_worker(tmp_path):
    command = [*REDWATCH, "demo", "--stay", "--out", tmp_path]
    with ForkedServer(command, tmp_path / "demo.log") as demo:
        demo.wait_until(lambda: "The console is at" in demo.output(), seconds=600)
        assert "MISSED" not in demo.output()
        address = demo.output().split()[-1].rstrip("/")
        assert "OUTBREAK" in demo.output()
        assert "home-2" in re.findall(r"\./home\?key=([\w-]+)", fetch(address))
        assert ask(address, "POST", "/tell?key=home-3&command=away", Origin=address).status == 303
        demo.wait_until(lambda: "Nobody is home" in fetch(f"{address}/home?key=home-3"), seconds=60)
        assert demo.stop() == 0
