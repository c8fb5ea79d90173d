"""The generated files, and the rules in them."""

import json
import subprocess

import pytest
import yaml

from deploy.generate.alerts import ALERTS, DATA_SOURCE
from deploy.generate.files import ROOT, generated_files
from tests.support import need

CASES = ROOT / "tests/deploy/rule_cases.yml"


def load(name):
    return yaml.safe_load((ROOT / name).read_text())


def passes(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(("name", "text"), generated_files().items(), ids=generated_files())
def test_a_generated_file_is_current(name, text):
    assert (ROOT / name).read_text(encoding="utf-8") == text, "run `make generate`"


def test_prometheus_accepts_its_configuration_and_rules():
    promtool = need("promtool", "the alert rules")
    said = passes(promtool, "check", "config", "--lint=all", ROOT / "deploy/prometheus/prometheus.yml")
    assert f"{len(ALERTS)} rules found" in said


@pytest.mark.parametrize("name", ["alertmanager", "ntfy"])
def test_alertmanager_accepts_its_configuration(name):
    amtool = need("amtool", "Alertmanager")
    assert "4 inhibit rules" in passes(amtool, "check-config", ROOT / f"deploy/alertmanager/{name}.yml")


@pytest.mark.slow
def test_each_alert_fires_and_resolves():
    checks = [check for case in load(CASES)["tests"] for check in case["alert_rule_test"]]
    for alert in ALERTS:
        story = "".join(
            "F" if "exp_alerts" in check else "." for check in checks if check["alertname"] == alert.name
        )
        assert "F." in story, f"{alert.name} needs a case in {CASES.name}"
    assert "SUCCESS" in passes(need("promtool", "the alert rules"), "test", "rules", CASES)


@pytest.mark.parametrize("name", [alert.name for alert in ALERTS])
def test_each_alert_is_documented(name):
    assert f'id="{name.lower()}"' in (ROOT / "deploy/prometheus/pages/runbook.html").read_text()
    assert f"`{name}`" in (ROOT / "docs/metrics.md").read_text()


def test_grafana_gets_the_same_rules_with_the_fields_that_its_provisioning_requires():
    path = "deploy/grafana/provisioning/alerting/redwatch.yml"
    assert "$" not in (ROOT / path).read_text(), "Grafana would take it for an environment variable"
    (group,) = load(path)["groups"]
    assert {"name", "folder", "interval"} <= set(group)
    originals = load("deploy/prometheus/rules.yml")["groups"][0]["rules"]
    for rule, original in zip(group["rules"], originals, strict=True):
        query, threshold = rule["data"]
        assert len(rule["uid"]) <= 40
        assert (rule["title"], rule["for"]) == (original["alert"], original["for"])
        assert (rule["condition"], threshold["model"]["expression"]) == (threshold["refId"], query["refId"])
        assert set(original) <= {"alert", "expr", "for", "labels", "annotations"}, "Grafana has no more"
        assert "ALERTS" not in original["expr"]
        (above,) = threshold["model"]["conditions"][0]["evaluator"]["params"]
        assert f"( {query['model']['expr']} ) > {above}".split() == original["expr"].split()


@pytest.mark.parametrize("name", ["fleet", "stream"])
def test_panels_use_the_provisioned_data_source_and_do_not_overlap(name):
    assert (
        load("deploy/grafana/provisioning/datasources/redwatch.yml")["datasources"][0]["uid"] == DATA_SOURCE
    )
    cells = []
    for panel in json.loads((ROOT / f"deploy/grafana/dashboards/{name}.json").read_text())["panels"]:
        assert panel["type"] == "row" or panel["datasource"]["uid"] == DATA_SOURCE
        x, y, width, height = (panel["gridPos"][letter] for letter in "xywh")
        cells += [(x + right, y + down) for right in range(width) for down in range(height)]
    assert len(cells) == len(set(cells))
    assert max(x for x, _ in cells) == 23
