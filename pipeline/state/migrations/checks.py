"""The scales and alarms that formats 1 and 2 kept for their hand-made checks, as today's records."""

import numpy as np

from pipeline.detectors.unusual import UnusualState
from pipeline.detectors.unusual.alarms import BLANK_ALARM
from pipeline.features import measures
from pipeline.features.measures import MEASURE_COUNT, MEASURES, SIGNED_COUNT
from pipeline.features.peaks import PARTS, SMALLEST
from pipeline.features.vector import BLANK_PROFILE
from pipeline.models.evidence import ModelsState
from pipeline.records import Floats
from pipeline.variables.robust_statistics import STEPS_A_DAY
from pipeline.variables.table import Fields, Record, StoredTable, fields_of, records_of

# The checks, in their stored order. Each of the first three is a rise, and next a fall.
BRIEF, SHORT, LONG, COMBINATION, RUN, REST, STARTS, CHECKS = 0, 2, 4, 6, 7, 8, 9, 10
# The peaks that are carried over count as this many days.
_DAYS = 5
# A signed measure's peak is taken to be that of a check, plus this many of the variable's deviations.
_SIGNED = {
    "change_30_minutes": (BRIEF, 0), "change": (BRIEF, 0.5), "change_held": (SHORT, 0.5),
    "change_long": (LONG, 0.5), "change_day": (SHORT, 1.2), "change_days": (SHORT, 1.5),
    "unexpected": (BRIEF, 0), "unexpected_held": (SHORT, 0),
    "unexpected_long": (LONG, 0), "unexpected_day": (SHORT, 0.8), "unexpected_days": (SHORT, 1.2),
    "unexpected_jump": (SHORT, 0), "unexpected_long_jump": (SHORT, 0),
    "level": (BRIEF, 1.5), "daily_mean": (LONG, 0.7),
}  # fmt: skip
_UNSIGNED = {measures.RUN: RUN, measures.HIGH: RUN, measures.REST: REST, measures.STARTS: STARTS}
_REASONS = {
    COMBINATION: measures.SURPRISE_LONG,
    RUN: measures.RUN,
    REST: measures.REST,
    STARTS: measures.STARTS,
}
_SAME = ("born", "spent", "raised", "is_fine", "began", "raised_at", "ordinary", "smoothed", "became_normal")


def _as_measures(checks: Floats, deviation: float, otherwise: tuple[float, float]) -> Floats:
    """By side. `otherwise` is for measures in deviations, and in steps, that had no check."""
    sides = np.full(MEASURE_COUNT + SIGNED_COUNT, otherwise[0])
    sides[measures.RUN : MEASURE_COUNT] = otherwise[1]
    for name, (check, deviations) in _SIGNED.items():
        place = MEASURES.index(name)
        sides[[place, place + MEASURE_COUNT]] = checks[check : check + 2] + deviations * deviation
    for measure, check in _UNSIGNED.items():
        sides[measure] = otherwise[1] if np.isnan(checks[check]) else checks[check]
    return sides


def _carry_profile(profile: Record, track: Fields, old: Fields) -> None:
    history, peaks = profile["history"], profile["peaks"]
    for name in history["usual"].dtype.names if track else ():
        history["usual"][name] = track[f"usual.{name}"]
    centre, deviation = history["usual"]["centre"], history["usual"]["variance"] ** 0.5
    recent = np.nan_to_num(track.get("past", centre), nan=centre)
    history["recent"], history["anchors"], history["averages"] = (
        recent,
        recent,
        [recent, (recent + centre) / 2, centre],
    )
    history["unrest"], history["known_code"] = track.get("unrest", 0), old["checked.known_code"]
    for measure, check in _UNSIGNED.items():
        history["measures"][measure] = old["checked.evidence"][check] if "checked.evidence" in old else 0
    usual = old["checked.usual_peak"]
    if not np.isnan(usual[:COMBINATION]).any():
        sides = np.maximum(_as_measures(usual, deviation, (5.0, 2.0 * STEPS_A_DAY)), SMALLEST).clip(max=1e31)
        peaks["days"], peaks["median"], peaks["top"] = _DAYS, sides, sides
        peaks["daily"][:, :_DAYS] = (PARTS * np.log2(sides)).round()[:, None]


def _carry_alarm(alarm: Record, profile: Record, old: Fields, age: float) -> None:
    check = int(old.get("raised_by", SHORT))
    alarm["reason"], alarm["harmful"] = (
        _REASONS.get(check, measures.CHANGE_HELD),
        alarm["raised"] and check in (RUN, REST),
    )
    alarm["farthest"], alarm["reported_at"] = 2 * old["half_way"] - old["ordinary"], age
    alarm["calm_at"], alarm["before"] = age, profile["history"]["averages"][0]
    alarm["returning_until"] = old.get("recovering_until", 0)
    if alarm["raised"] and np.isfinite(alarm["ordinary"]) and check < COMBINATION:
        profile["history"]["averages"][:, 1:] = profile["history"]["anchors"] = alarm["ordinary"]
    for ours, theirs in (("accepted", "checked.accepted"), ("worst", "worst")):
        if theirs in old and old[theirs].any():
            sides = _as_measures(old[theirs], 0, (0.0, 0.0))
            # What was fine once was so by every measure of a change, whichever now leads.
            for first in (0, MEASURE_COUNT):
                sides[first : first + measures.WEEK] = sides[first : first + measures.WEEK].max()
            alarm[ours][:-1] = sides.clip(max=1e31)


def _row(table: StoredTable | None, identity: str) -> Fields:
    if table is None or identity not in table.identities:
        return {}
    return {name: values[table.identities.index(identity)] for name, values in table.fields.items()}


def carry_checks(models: ModelsState, unusual: UnusualState) -> None:
    """Changes both states in place."""
    if old := unusual.alarms:
        kept = {
            name: values
            for name, values in old.fields.items()
            if name in _SAME or name.startswith(("band.", "course."))
        }
        alarms, profiles = (
            records_of(kept, BLANK_ALARM, len(old.identities)),
            np.repeat(BLANK_PROFILE, len(old.identities)),
        )
        age = float(models.pace["age"][0]) if models.pace else 0.0
        for identity, alarm, profile in zip(old.identities, alarms, profiles, strict=True):
            _carry_profile(profile, _row(models.tracks, identity), _row(old, identity))
            _carry_alarm(alarm, profile, _row(old, identity), age)
        unusual.alarms, unusual.age = StoredTable(old.identities, fields_of(alarms)), age
        unusual.profiles = StoredTable(old.identities, fields_of(profiles))
    renamed = {"cells": "steps", "spent": "spent", "homecoming": "homecoming"}
    unusual.policy = {renamed[name]: values for name, values in unusual.policy.items() if name in renamed}
    models.pace = {name.replace("glances", "ticks"): values for name, values in models.pace.items()}
    for name in ("unrest", "before_jump") if models.tracks else ():
        models.tracks.fields.pop(name, None)  # type: ignore[union-attr]
