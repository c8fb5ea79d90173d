"""`redwatch demo`."""

import secrets
import signal
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pipeline.cli.options import BROKER, with_settings
from pipeline.cli.terminal import printable, progress_bar, warn

if TYPE_CHECKING:
    from pipeline.settings import Settings


@click.command(short_help="Run the whole pipeline on simulated homes.")
@click.option(
    "--out",
    metavar="DIR",
    default="redwatch-demo",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the events and the report.",
)
@with_settings(*BROKER)
def demo(out: Path, settings: "Settings") -> None:
    """Run the whole pipeline on simulated homes, and compare what it finds with what was planted.

    Without --broker it uses an embedded one, and needs nothing else.
    """
    from pipeline.cli.findings import show_findings
    from pipeline.kafka.embedded import embedded_broker
    from pipeline.kafka.errors import KafkaProblem
    from pipeline.kafka.trial import run_trial
    from pipeline.report import write_report
    from pipeline.settings import Settings
    from pipeline.settings.kafka import KafkaSettings
    from pipeline.simulate import simulate

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the worker is stopped too
    simulation = simulate(int(time.time() * 1000))
    name = f"redwatch-demo-{secrets.token_hex(3)}"
    topic = f"{name}.sensors"
    try:
        out.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            broker = settings.broker or stack.enter_context(embedded_broker())
            kafka = settings.kafka if settings.broker else KafkaSettings()
            warn(
                f"Sending {len(simulation.readings):,} readings through a worker on {broker}.",
                "The first run also compiles the models, which takes up to a minute.",
            )
            trial = Settings(broker=broker, topic=(topic,), name=name, kafka=kafka)
            run_trial(
                simulation.readings, trial, out, stack.enter_context(progress_bar("Watching the homes"))
            )
        report = write_report(out)
    except KafkaProblem as problem:
        raise click.ClickException(printable(str(problem))) from None
    except OSError as error:
        raise click.ClickException(printable(f"cannot write to {out}: {error.strerror or error}")) from None
    show_findings(simulation, out)
    click.echo(printable(f"Events in {out}, report in {report}"))
    if settings.broker:
        warn(f"The topics {name}.* remain on the broker.")
