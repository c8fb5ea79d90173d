"""`redwatch train`."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pipeline.cli.options import ENGINE, TABLES, WrongUse, with_settings
from pipeline.cli.terminal import counted, printable, unreadable_is_wrong_use, warn

if TYPE_CHECKING:
    from pipeline.settings import Settings
    from pipeline.training.homes import Home


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--out",
    metavar="FILE",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the model.",
)
@click.option(
    "--simulated",
    default=240,
    show_default=True,
    type=click.IntRange(1, 5000),
    help="How many simulated homes to add. Half as many again show subtle faults.",
)
@click.option(
    "--seed",
    default=0,
    show_default=True,
    type=click.IntRange(0, 2**31 - 1),
    help="The same seed gives the same model.",
)
@click.option("--credit", default="", metavar="TEXT", help="Whose data it is. This is stored in the model.")
@click.option("--shifts", "of_shifts", is_flag=True, help="Fit the shift test's thresholds instead.")
@with_settings(*TABLES, *ENGINE)
def train(
    files: tuple[str, ...],
    out: Path,
    simulated: int,
    seed: int,
    credit: str,
    of_shifts: bool,
    settings: "Settings",
) -> None:
    """Fit the model that decides incidents on your own homes.

    Each FILE is anything that `replay` reads, with two weeks or more of one or several homes in
    ordinary use. Faults are planted in copies of them. To use the model, set `model` under
    [anomalies] to the file written.
    """
    fit = _fit_shifts if of_shifts else _incident_fitter()
    from pipeline.training.homes import FEWEST_DAYS, read_homes

    if not out.parent.is_dir():
        raise WrongUse(printable(f"there is no folder {out.parent}"))
    homes = []
    with unreadable_is_wrong_use():
        for file in files:
            found = list(read_homes(Path(file), settings))
            if not found:
                warn(f"{file} has no key with {FEWEST_DAYS} days of timed readings, and is left out")
            homes += found
    if not homes:
        raise WrongUse("there is no home to train on")
    click.echo(f"Planting faults in {counted(len(homes), 'real home')} and the simulated ones")
    try:
        out.write_bytes(fit(homes, simulated, seed, credit))
    except (ValueError, OSError) as error:
        raise click.ClickException(printable(str(error))) from None
    setting = "`thresholds` under [shifts]" if of_shifts else "`model` under [anomalies]"
    click.echo(printable(f"Wrote {out}. To use it, set {setting} to this file."))


def _fit_shifts(homes: list["Home"], simulated: int, seed: int, credit: str) -> bytes:
    from pipeline.training.shift import fit, gather

    return fit(*gather((home.block() for home in homes), simulated, seed), seed).to_json(credit)


def _incident_fitter() -> Callable[[list["Home"], int, int, str], bytes]:
    """Asked for before any file is read, since it needs a package that may be missing."""
    try:
        from pipeline.training.train import gather
        from pipeline.training.train import train as run
    except ModuleNotFoundError as error:
        raise WrongUse(f"training needs {error.name}: pip install 'redwatch[train]'") from None

    def fit(homes: list["Home"], simulated: int, seed: int, credit: str) -> bytes:
        trained = run(
            homes, gather(homes, simulated, seed), seed, say=lambda line: click.echo(printable(line))
        )
        trained.forest._replace(credit=credit).save(file := BytesIO())
        return file.getvalue()

    return fit
