"""Prometheus and Alertmanager on loopback, with the shipped configuration but for addresses and pace."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import yaml

from deploy.local.process import Server, free_port

DEPLOY = Path(__file__).parents[1]
# Debian gives Alertmanager a longer name.
ALERTMANAGER = "alertmanager" if shutil.which("alertmanager") else "prometheus-alertmanager"
_PACE = "2s"


def fetch(url: str) -> str:
    """A loopback page, never through a proxy."""
    with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
        return response.read().decode()


def answers(url: str) -> bool:
    try:
        fetch(url)
    except OSError:
        return False
    return True


def firing(prometheus_address: str) -> list[dict[str, Any]]:
    alerts = json.loads(fetch(f"http://{prometheus_address}/api/v1/alerts"))["data"]["alerts"]
    return [alert for alert in alerts if alert["state"] == "firing"]


@contextmanager
def alertmanager(folder: Path, webhook: str | None) -> Iterator[str]:
    """Runs Alertmanager, and gives its address."""
    config = yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text())
    config["route"].update(group_wait=_PACE, group_interval=_PACE)
    # A receiver that was set up for real alerts must not get the simulated ones.
    for receiver in config["receivers"]:
        for way in set(receiver) - {"name"}:
            del receiver[way]
        if webhook:
            receiver["webhook_configs"] = [{"url": webhook}]
    options = [f"--storage.path={folder / 'alertmanager'}", "--cluster.listen-address="]
    with _serving(ALERTMANAGER, folder, config, options) as address:
        yield address


@contextmanager
def prometheus(folder: Path, worker_address: str, alertmanager_address: str) -> Iterator[str]:
    """Runs Prometheus, and gives its address."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"].update(scrape_interval=_PACE, evaluation_interval=_PACE)
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"] = [{"static_configs": [{"targets": [alertmanager_address]}]}]
    job = config["scrape_configs"][0]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [worker_address]}]
    options = [
        f"--storage.tsdb.path={folder / 'prometheus'}",
        f"--web.user-assets={DEPLOY / 'prometheus/pages'}",
    ]
    with _serving("prometheus", folder, config, options) as address:
        yield address


@contextmanager
def _serving(program: str, folder: Path, config: object, options: list[str]) -> Iterator[str]:
    address = f"127.0.0.1:{free_port()}"
    path = folder / f"{program}.yml"
    path.write_text(yaml.safe_dump(config))
    web = [f"--web.listen-address={address}", f"--web.external-url=http://{address}"]
    with Server([program, f"--config.file={path}", *web, *options], folder / f"{program}.log") as server:
        server.wait_until(lambda: answers(f"http://{address}/-/ready"))
        yield address
