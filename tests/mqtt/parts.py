"""A real mosquitto on loopback, a client of it, and the bridge as a process."""

import getpass
import os
import uuid

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from deploy.local.process import Server, free_port, listening
from pipeline.kafka.peek import peek
from pipeline.settings import Settings
from tests.forked import REDWATCH, ForkedServer

# Debian installs the broker where only root looks.
os.environ["PATH"] += f"{os.pathsep}/usr/sbin"


class Mosquitto:
    """It keeps its sessions in `folder`, and so can be stopped and started again."""

    def __init__(self, folder, *settings, queue=100_000):
        self.folder, self.port = folder, free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        lines = (
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {folder}/",
            f"max_queued_messages {queue}",
            f"listener {self.port} 127.0.0.1",
            *(settings or ["allow_anonymous true"]),
        )
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.server = Server(
            ["mosquitto", "-c", self.folder / "mosquitto.conf"], self.folder / "mosquitto.log"
        )
        self.server.wait_until(lambda: listening(self.port))

    def stop(self):
        self.server.stop()


class Device:
    """Publishes, and keeps the last payload of each topic that it listens to."""

    def __init__(self, broker, listen=None):
        self.heard, self.all = {}, []
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: listen and client.subscribe(listen)
        client.on_message = self._hear
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", broker.port)
        client.loop_start()

    def _hear(self, _client, _data, message):
        self.heard[message.topic] = message.payload
        self.all.append((message.topic, message.payload))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def publish(self, topic, *payloads, qos=1, retain=False):
        """Returns once the broker has them."""
        for sent in [self.client.publish(topic, payload, qos, retain) for payload in payloads]:
            sent.wait_for_publish(60)
            assert sent.is_published()


class Site:
    """One bridge's name, topic and brokers."""

    def __init__(self, kafka, url, folder):
        self.name = f"t{uuid.uuid4().hex[:8]}"
        self.settings = Settings(broker=kafka.address, topic=(f"{self.name}-mqtt",), name=self.name)
        self.flags = ["--broker", kafka.address, "--topic", self.settings.topic[0], "--name", self.name]
        self.url, self.folder, self.started = url, folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()

    def start(self, command, *flags, **settings):
        settings = {"kafka_partitions": 2, **settings}
        env = os.environ | {f"REDWATCH_{name.upper()}": str(value) for name, value in settings.items()}
        log = self.folder / f"{command}-{len(self.started)}.log"
        self.started.append(ForkedServer([*REDWATCH, command, *self.flags, *flags], log, env))
        return self.started[-1]

    def bridge(self, *flags, **settings):
        bridge = self.start("bridge", "--mqtt", self.url, *flags, **settings)
        bridge.wait_until(lambda: "subscribed to" in bridge.output())
        return bridge

    def forwarded(self):
        return [(record.key.decode(), record.payload) for record in peek(self.settings, None)]
