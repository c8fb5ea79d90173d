"""`redwatch send`."""

from typing import TYPE_CHECKING

import click

from pipeline.cli.options import BROKER, MESSAGES, TABLES, WrongUse, with_settings
from pipeline.cli.terminal import (
    counted,
    printable,
    progress_bar,
    unreadable_is_wrong_use,
    warn,
    warn_of_rejected,
)
from pipeline.events import RejectedEvent
from pipeline.records import DEFAULT_KEY, Reading

if TYPE_CHECKING:
    from pipeline.settings import Settings

_TOPIC = click.option(
    "--topic", metavar="TOPIC", multiple=True, help="The sensor topic. It is created if missing."
)
_SHOWN_REJECTIONS = 3


@click.command(short_help="Publish files to a sensor topic.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@with_settings(*BROKER, _TOPIC, *TABLES, *MESSAGES)
def send(files: tuple[str, ...], settings: "Settings") -> None:
    """Publish files to a sensor topic, for example to start from history.

    The worker then sees the readings that `replay` would. A FILE is CSV, JSON Lines or a
    `kcat -J` dump, plain or gzipped; - is standard input.
    """
    from pipeline.files import Remarks, read_files
    from pipeline.kafka.cluster import is_pattern
    from pipeline.kafka.errors import KafkaProblem
    from pipeline.kafka.publish import publish

    if not settings.broker or len(settings.topic) != 1 or is_pattern(settings.topic[0]):
        raise WrongUse("send needs --broker HOST:PORT and the name of one --topic")
    (topic,) = settings.topic
    remarks, keys = Remarks(), set[tuple[str, bool]]()
    rejected, first_rejected = 0, list[RejectedEvent]()

    def readings(batch: list[Reading | RejectedEvent]) -> list[Reading]:
        nonlocal rejected
        good = [item for item in batch if isinstance(item, Reading)]
        rejected += len(batch) - len(good)
        first_rejected.extend(item for item in batch if isinstance(item, RejectedEvent))
        del first_rejected[_SHOWN_REJECTIONS:]
        keys.update((reading.key, reading.joined) for reading in good)
        return good

    try:
        with unreadable_is_wrong_use(), progress_bar("Sending") as progress:
            sent = publish(map(readings, read_files(files, settings, progress, remarks)), settings, topic)
    except KafkaProblem as problem:
        raise click.ClickException(printable(str(problem))) from None
    warn(*remarks.warnings.values())
    warn_of_rejected(rejected, first_rejected)
    if (DEFAULT_KEY, True) in keys and not settings.stream:
        warn(
            f"The stream is `{DEFAULT_KEY}`. Live Home Assistant messages go to `{topic}`:",
            f"to start their model from this history, send it with --stream {topic}.",
        )
    streams = len({key for key, _ in keys})
    click.echo(printable(f"Sent {counted(sent, 'reading')} in {counted(streams, 'stream')} to {topic}"))
