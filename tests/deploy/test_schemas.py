"""The JSON Schemas, against what `redwatch replay` writes and what the docs show."""

import json
import re
from itertools import combinations

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from deploy.generate.files import ROOT
from pipeline.cli import main
from pipeline.commands import FIELDS, parse_command
from pipeline.records import UnreadableError
from pipeline.simulate import simulate

EVENTS = ("density", "anomalies", "shifts", "rejected")
TOPICS = (*EVENTS, "status")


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


@pytest.mark.slow
@pytest.mark.parametrize("topic", TOPICS)
def test_real_events_fit_and_a_missing_field_does_not(out, topic):
    Draft202012Validator.check_schema(schema(topic))
    validator = Draft202012Validator(schema(topic))
    events = [json.loads(line) for line in (out / f"{topic}.jsonl").read_text().splitlines()]
    for event in events[:: 1 + len(events) // 300]:
        validator.validate(event)
    for field in events[-1]:
        assert not validator.is_valid({name: value for name, value in events[-1].items() if name != field})


@pytest.mark.parametrize("topic", EVENTS)
def test_the_docs_example_fits_and_every_field_is_explained(topic):
    page = (ROOT / "docs/events.md").read_text()
    section = page.split(f"\n## {topic}\n")[1].split("\n## ")[0]
    example = json.loads(re.search(r"```json\n(.*?)```", section, re.DOTALL)[1])
    Draft202012Validator(schema(topic)).validate(example)
    assert [field for field in example if f"`{field}`" not in page] == []


def test_every_field_of_a_status_is_explained():
    page = (ROOT / "docs/events.md").read_text()
    assert [
        field for field in schema("status")["$defs"]["KeyStatus"]["required"] if f"`{field}`" not in page
    ] == []


@pytest.mark.parametrize("verb", FIELDS)
def test_the_schema_of_commands_accepts_what_the_worker_does(verb):
    validator = Draft202012Validator(schema("control"))
    values = {"id": "a/1/0", "variable": "x", "to": "y", "until": "2026-07-18T18:00:00Z", "other": 1}
    for fields in (chosen for size in range(4) for chosen in combinations(values, size)):
        command = {"key": "a", "command": verb} | {field: values[field] for field in fields}
        try:
            accepted = bool(parse_command(json.dumps(command).encode()))
        except UnreadableError:
            accepted = False
        assert validator.is_valid(command) == accepted, command
