"""`redwatch home` as its owner runs it."""

import json
import os

from deploy.local.process import free_port
from tests.forked import REDWATCH, ForkedServer, run


def environment(**settings):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("REDWATCH_")}
    return kept | {f"REDWATCH_{name.upper()}": value for name, value in settings.items()}


def redwatch(*arguments, **settings):
    return run([*REDWATCH, *arguments], environment(**settings))


class Running(ForkedServer):
    def __init__(self, data, *arguments, **settings):
        self.data, self.port = data, free_port()
        command = [*REDWATCH, "home", "--data", data, "--port", self.port, *arguments]
        super().__init__(command, data.parent / f"home-{self.port}.log", environment(**settings))

    def live(self, times=1):
        self.wait_until(lambda: self.output().count("live: watching") >= times, 400)
        return self

    def ask(self, *arguments):
        done = redwatch(*arguments, "--data", self.data)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def statuses(self):
        return {each["key"]: each for each in map(json.loads, self.ask("status", "--json").splitlines())}

    def variables(self, key="home"):
        return {each["name"]: each for each in self.statuses()[key]["variables"]}

    def wait_for(self, ready):
        found = []
        self.wait_until(lambda: found.append(ready()) or found[-1], 120)
        return found[-1]
