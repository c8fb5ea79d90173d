"""A one-node Apache Kafka in KRaft mode on loopback, for those without Docker and for the tests.

python -m deploy.local.kafka [--port 9092]       run a broker until Ctrl-C
python -m deploy.local.kafka consume [ARG...]    run Kafka's own console consumer
"""

import argparse
import base64
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Self

from deploy.local.process import Server, free_port, listening

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).parents[2] / ".cache"
CONSOLE_CONSUMER = "org.apache.kafka.tools.consumer.ConsoleConsumer"
_BUILD_CLASSPATH = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"


@cache
def classpath() -> str:
    """Kafka's jars, which Maven downloads the first time."""
    listing = CACHE / f"kafka-classpath-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not listing.exists() or not all(Path(jar).exists() for jar in listing.read_text().split(os.pathsep)):
        CACHE.mkdir(exist_ok=True)
        _run(["mvn", "-B", "-q", "-f", str(POM), _BUILD_CLASSPATH, f"-Dmdep.outputFile={listing}"])
    return listing.read_text()


def java(main_class: str, *arguments: object) -> list[str]:
    """The command that runs a class of Kafka's."""
    options = [
        "-Xmx1g",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",  # on a small machine, the optimising compiler takes more than it gives
        "-Djava.net.preferIPv4Stack=true",
        "-Dslf4j.provider=org.slf4j.simple.SimpleServiceProvider",
        "-Dslf4j.internal.verbosity=WARN",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    ]
    return ["java", *options, "-cp", classpath(), main_class, *map(str, arguments)]


def _run(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-3000:]}")


class LocalKafka:
    """A broker that keeps its data in `folder`, and so can be stopped and started again."""

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        properties: Mapping[str, object] | None = None,
        secure_listeners: Mapping[str, int] | None = None,
        format_arguments: Sequence[str] = (),
    ) -> None:
        self.folder = folder
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._format_arguments = format_arguments
        self._server: Server | None = None
        ports = {"PLAINTEXT": self.port, **(secure_listeners or {})}
        clients = ",".join(f"{protocol}://127.0.0.1:{number}" for protocol, number in ports.items())
        controller = f"127.0.0.1:{free_port()}"
        self._properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{clients},CONTROLLER://{controller}",
            "advertised.listeners": clients,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{p}:{p}" for p in ports)]
            ),
            "log.dirs": (folder / "data").resolve().as_posix(),
            "num.partitions": 4,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            # The cleaner wipes all of this buffer at every pass, and by default it is 128 MB.
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "group.initial.rebalance.delay.ms": 0,
            **(properties or {}),
        }

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        if listening(self.port):
            raise RuntimeError(f"port {self.port} is in use: stop what listens there, or pick another")
        self.folder.mkdir(parents=True, exist_ok=True)
        config = self.folder / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in self._properties.items()))
        if not (self.folder / "data" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            arguments = ["format", f"--cluster-id={cluster}", "--config", config, *self._format_arguments]
            _run(java("kafka.tools.StorageTool", *arguments))
        self._server = Server(java("kafka.Kafka", config), self.folder / "kafka.log")
        self._server.wait_until(lambda: listening(self.port))

    def stop(self) -> None:
        if self._server:
            self._server.stop()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """The broker keeps its connections and answers nothing, as in a long pause or behind a cut cable."""
        assert self._server
        self._server.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._server.process.send_signal(signal.SIGCONT)

    def wait(self) -> None:
        """Returns when the broker ends."""
        if self._server:
            self._server.process.wait()


def main() -> None:
    if missing := [program for program in ("java", "mvn") if not shutil.which(program)]:
        sys.exit(f"Apache Kafka needs Java 17 and Maven; not found: {', '.join(missing)}")
    if sys.argv[1:2] == ["consume"]:
        os.execvp("java", java(CONSOLE_CONSUMER, *sys.argv[2:]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--port", type=int, default=9092, help="on 127.0.0.1")
    parser.add_argument(
        "--folder", type=Path, default=CACHE / "kafka", help="where the broker keeps its data"
    )
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kafka = LocalKafka(arguments.folder, arguments.port)
    try:
        with suppress(KeyboardInterrupt):
            kafka.start()
            print(
                f"Kafka listens on {kafka.address}, with its data in {kafka.folder}. Ctrl-C stops it.",
                flush=True,
            )
            kafka.wait()
            sys.exit(f"Kafka ended: see {kafka.folder / 'kafka.log'}")
    except RuntimeError as error:
        sys.exit(str(error))
    finally:
        kafka.stop()


if __name__ == "__main__":
    main()
