"""Keeps simulated homes publishing, to try a deployment: `python -m pipeline.cli.simulator`."""

import time
from collections.abc import Iterator

import click

from pipeline.cli.options import BROKER, TOPICS, WrongUse, with_settings
from pipeline.records import SECOND, Reading
from pipeline.settings import Settings, milliseconds
from pipeline.simulate import STEP, rounds


def live(duration: int, homes: int, seed: int) -> Iterator[list[Reading]]:
    """The homes' history at once, then each round as its time comes, for `duration` milliseconds."""
    now = int(time.time() * SECOND)
    history_end = now - now % STEP
    due: list[Reading] = []
    for readings in rounds(history_end, homes=homes, seed=seed):
        at = readings[0].time or 0
        if at > history_end:
            yield due
            due = []
            if at > now + duration:
                return
            time.sleep(max(0.0, at / SECOND - time.time()))
        due += readings


@click.command(help=f"Publish simulated homes: their history, then a reading every {STEP // 60_000} minutes.")
@click.option("--duration", default="1d", show_default=True, help="How long to go on after the history.")
@click.option("--homes", type=click.IntRange(1, 100), default=3, show_default=True, help="How many homes.")
@click.option("--seed", default=0, show_default=True, help="Another seed gives other homes and weather.")
@with_settings(*BROKER, *TOPICS)
def simulator(settings: Settings, duration: str, homes: int, seed: int) -> None:
    from pipeline.kafka.publish import publish

    if not settings.broker or len(settings.topic) != 1:
        raise WrongUse("give --broker and one --topic")
    try:
        length = milliseconds(duration)
    except ValueError as error:
        raise WrongUse(str(error)) from None
    sent = publish(live(length, homes, seed), settings, settings.topic[0])
    click.echo(f"Sent {sent:,} readings to {settings.topic[0]}.")


if __name__ == "__main__":
    simulator()
