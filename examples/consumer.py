"""Prints each redwatch event once, though Kafka may deliver it twice.

python examples/consumer.py 127.0.0.1:9092 redwatch.anomalies redwatch.shifts
"""

import json
import sys
from contextlib import closing, suppress

from confluent_kafka import Consumer


class Repeats:
    """It forgets when it stops. To act exactly once, store these two along with what you do."""

    def __init__(self):
        self.newest = {}
        self.incidents = set()

    def is_new(self, event):
        if "id" in event:
            # Incidents are rare enough to remember one by one.
            identity = event["id"], event["state"]
            new = identity not in self.incidents
            self.incidents.add(identity)
            return new
        # A key's `seq` and `window` only count up, so the newest of each is enough.
        counter = "window" if "window" in event else "seq"
        new = event[counter] > self.newest.get((event["key"], counter), -1)
        if new:
            self.newest[event["key"], counter] = event[counter]
        return new


def main(broker, *topics):
    repeats = Repeats()
    settings = {"bootstrap.servers": broker, "group.id": "redwatch-example", "auto.offset.reset": "earliest"}
    with closing(Consumer(settings)) as consumer, suppress(KeyboardInterrupt):
        consumer.subscribe(list(topics))
        while True:
            message = consumer.poll(1.0)
            if message is None:
                continue
            if message.error():
                print(message.error(), file=sys.stderr)
            elif repeats.is_new(json.loads(message.value())):
                print(message.value().decode(), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
