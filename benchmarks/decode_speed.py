"""The decoder's cost per message, beside that of `json.loads` alone on the same bytes.

python -m benchmarks.decode_speed
"""

import json
from collections.abc import Callable
from time import process_time
from timeit import timeit

from pipeline.decode import Decoder, encode_reading
from pipeline.records import Reading
from pipeline.settings import Settings

TIME = "2026-03-02T07:15:00Z"
NOW = 1_772_435_700_000
CALLS = 2000
ROUNDS = 15

NUMBERS = {f"sensor_{number}": 21.53 + number for number in range(9)}
MESSAGES = {
    "Plain JSON, 10 variables": (b"home-1", {"time": TIME, **NUMBERS, "mode": "heat"}),
    "Home Assistant": (
        b"sensor.attic",
        {
            "entity_id": "sensor.attic",
            "state": "18.4",
            "attributes": {
                "state_class": "measurement",
                "unit_of_measurement": "°C",
                "friendly_name": "Attic",
            },
            "last_changed": TIME,
            "last_updated": TIME,
            "context": {"id": "01JNAXZ5T0", "parent_id": None, "user_id": None},
        },
    ),
    "Zigbee2MQTT": (
        b"zigbee2mqtt/air",
        {"battery": 87, "humidity": 51.2, "linkquality": 96, "temperature": 20.3},
    ),
}


def microseconds(*calls: Callable[[], object]) -> list[float]:
    """The best time of each. They take turns, so that a busy machine slows them alike."""
    rounds = [[timeit(call, number=CALLS, timer=process_time) for call in calls] for _ in range(ROUNDS)]
    return [min(times) / CALLS * 1e6 for times in zip(*rounds, strict=True)]


def compare(name: str, key: bytes, payload: bytes) -> None:
    decode = Decoder(Settings()).decode
    ours, peer = microseconds(lambda: decode("sensors", key, payload, NOW), lambda: json.loads(payload))
    print(f"{name:28} {ours:5.1f} us, {ours / peer:.2f} of json.loads")


def main() -> None:
    for name, (key, message) in MESSAGES.items():
        compare(name, key, json.dumps(message).encode())
    compare(
        "History from `send`", b"home", encode_reading(Reading("home", NOW, {"sensor.attic": 18.4}, True))
    )


if __name__ == "__main__":
    main()
