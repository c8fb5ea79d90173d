"""Child processes that serve on loopback."""

import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A child process whose output goes to a log file, and which ends with the `with` block."""

    def __init__(self, command: Sequence[object], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.log = log
        with log.open("ab") as file:
            self.process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=env
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until(self, ready: Callable[[], object], seconds: float = 180) -> None:
        """Raises, with the end of the log, if the process exits or the time runs out first."""
        deadline = time.monotonic() + seconds
        while not ready():
            status = self.process.poll()
            if status is not None or time.monotonic() > deadline:
                self.kill()
                what = f"was not ready after {seconds:g} s" if status is None else f"exited with {status}"
                raise RuntimeError(f"{self.log.stem} {what}:\n{self.output()[-3000:]}")
            time.sleep(0.1)

    def stop(self, seconds: float = 30) -> int:
        """Asks the process to end, kills it if it does not, and returns its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        self.process.kill()
        return self.process.wait()
