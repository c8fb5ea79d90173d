"""What travels between the stages, with the positions that tell a repeat from something new."""

from collections.abc import Iterator

from msgspec import Raw, Struct, msgpack

from pipeline.commands import Command
from pipeline.models.jdd import ClosedWindow
from pipeline.records import Reading
from pipeline.state import Part

# A reading's position is its message's offset, shifted to leave room for its index in the message.
INDEX_BITS = 20

pack_readings = msgpack.Encoder().encode
unpack_readings = msgpack.Decoder(list[Reading]).decode
# The same list, with each reading left packed.
split_readings = msgpack.Decoder(list[Raw]).decode


def source_name(topic: str, identity: str, partition: int) -> str:
    """One partition of one life of a topic. Kafka allows neither mark in a topic's name."""
    return f"{topic}#{partition}@{identity}"


def source_place(source: str) -> tuple[str, int]:
    topic, _, rest = source.partition("#")
    return topic, int(rest.partition("@")[0])


class Run(Struct, array_like=True, gc=False):
    """One key's consecutive readings from one source. New fields go last, with defaults."""

    key: str
    source: str
    positions: list[int]
    # Other partitions may hold readings of this key too, so these must wait their turn.
    scattered: bool
    # Left encoded until the key's turn, which keeps a large round small in memory.
    packed: Raw
    # Where topics have no identity: `~`, and a mark of the record with which the positions began.
    life: str = ""

    def readings(self) -> list[Reading]:
        return unpack_readings(self.packed)

    def size(self) -> int:
        """An upper bound on the bytes that it takes in a batch."""
        return len(self.packed) + 9 * len(self.positions) + 4 * len(self.key) + len(self.source) + 64

    def split(self, most: int) -> Iterator["Run"]:
        """Runs of at most `most` bytes, except where a single reading is larger."""
        if self.size() <= most or len(self.positions) == 1:
            yield self
            return
        readings, half = self.readings(), len(self.positions) // 2
        for part in (slice(half), slice(half, None)):
            packed = Raw(pack_readings(readings[part]))
            run = Run(self.key, self.source, self.positions[part], self.scattered, packed, self.life)
            yield from run.split(most)


class SentCommand(Struct):
    """An owner's command, and where it was read."""

    command: Command
    source: str
    position: int
    life: str = ""


class Watermark(Struct, array_like=True, gc=False):
    """How far a source had been forwarded at wall-clock time `at`."""

    at: int
    # The event time that its next readings are expected to have reached.
    watermark: int | None
    caught_up: bool
    # Its topic has had live readings, with no outage, between these wall-clock times.
    live_since: int = 0
    live_until: int = 0
    # Its topic seems to carry one key only, whose silence is then the topic's.
    alone: bool = False


class ReadingBatch(Part):
    """A record of the readings topic. Its commands come before its runs."""

    at: int
    commands: list[SentCommand] = []
    runs: list[Run] = []
    # Of the sender's own sources, and true once this batch's runs are counted.
    marks: dict[str, Watermark] = {}
    # Every sensor topic, with its identity and its number of partitions.
    topics: dict[str, tuple[str, int]] = {}
    # Once a second, to any partition that may hold readings, so that quiet sources hold nobody up.
    beat: bool = False
    # Now and then a beat goes to every partition, and has it look for idle keys.
    sweep: bool = False

    def sources(self) -> list[str]:
        return [
            source_name(topic, identity, partition)
            for topic, (identity, partitions) in self.topics.items()
            for partition in range(partitions)
        ]


class WindowRecord(Part):
    """A record of the windows topic: a closed window, or a command for the key's shift history."""

    key: str
    window: ClosedWindow | None = None
    command: Command | None = None
    # Each window has two steps: format 1's expiry before it, and the window itself.
    step: int = 0
    # A command's number among those that the key's history is told, from 1.
    told: int = 0

    @classmethod
    def of(cls, window: ClosedWindow) -> "WindowRecord":
        return cls(key=window.key, window=window, step=2 * window.number + 2)
