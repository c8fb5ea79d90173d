"""The JSON Schemas, against what `redwatch replay` writes and what the docs show."""

import json
import re

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from deploy.generate.files import ROOT
from pipeline.cli import main
from pipeline.simulate import simulate

TOPICS = ("density", "anomalies", "shifts", "rejected")


def schema(topic):
    return json.loads((ROOT / f"docs/schemas/{topic}.json").read_text())


@pytest.fixture(scope="module", params=["timed", "untimed"])
def out(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    with (folder / "homes.jsonl").open("w") as file:
        for reading in simulate(1_772_435_700_000, days=25, homes=2).readings:
            time = {"time": reading.time} if request.param == "timed" else {}
            print(json.dumps({"key": reading.key, **time, **reading.values}), file=file)
        print("{not json", file=file)
    assert (
        CliRunner().invoke(main, ["replay", str(folder / "homes.jsonl"), "--out", str(folder)]).exit_code == 0
    )
    return folder


@pytest.mark.parametrize("topic", TOPICS)
def test_real_events_fit_and_a_missing_field_does_not(out, topic):
    Draft202012Validator.check_schema(schema(topic))
    validator = Draft202012Validator(schema(topic))
    events = [json.loads(line) for line in (out / f"{topic}.jsonl").read_text().splitlines()]
    for event in events[:: 1 + len(events) // 300]:
        validator.validate(event)
    for field in events[-1]:
        assert not validator.is_valid({name: value for name, value in events[-1].items() if name != field})


@pytest.mark.parametrize("topic", TOPICS)
def test_the_docs_example_fits_and_every_field_is_explained(topic):
    page = (ROOT / "docs/events.md").read_text()
    section = page.split(f"\n## {topic}\n")[1].split("\n## ")[0]
    example = json.loads(re.search(r"```json\n(.*?)```", section, re.DOTALL)[1])
    Draft202012Validator(schema(topic)).validate(example)
    assert [field for field in example if f"`{field}`" not in page] == []
