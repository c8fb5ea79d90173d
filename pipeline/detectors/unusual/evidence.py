"""The model's reasons for an alarm, in plain words."""

import math

import numpy as np

from pipeline.detectors.unusual.reasons import NEW_STATE, REASONS
from pipeline.detectors.wording import length
from pipeline.features.measures import RUN, STARTS, STARTS_STEPS, WEEK
from pipeline.features.peaks import side_of
from pipeline.records import Variable
from pipeline.variables.table import Record

_MOST_REASONS = 3
# A reason is told if it has this share of the leading one's part in the decision.
_LEAST_SHARE = 0.25
_EXPLAINED = "than the other sensors and the time of day explain"
_WORDS = {
    "change_30_minutes": "It {moved} by {size} in 30 minutes",
    "change": "It was {size} {side} its average of four hours",
    "change_held": "For 50 minutes it stayed {size} {side} its average of four hours",
    "change_long": "For three hours it stayed {size} {side} its average of four hours",
    "change_day": "It stayed {size} {side} its average of a day",
    "change_days": "For three hours it stayed {size} {side} its average of four days",
    "unexpected": f"It was {{size}} {{further}} {_EXPLAINED}",
    "unexpected_held": f"For 50 minutes it stayed {{size}} {{further}} {_EXPLAINED}",
    "unexpected_long": f"For three hours it stayed {{size}} {{further}} {_EXPLAINED}",
    "unexpected_day": f"Over a day it {{moved}} by {{size}} more {_EXPLAINED}",
    "unexpected_days": f"Over four days it {{moved}} by {{size}} more {_EXPLAINED}",
    "unexpected_jump": f"It {{moved}} by {{size}} more {_EXPLAINED}, and stayed there for an hour",
    "unexpected_long_jump": f"It {{moved}} by {{size}} more {_EXPLAINED}, and stayed there for two hours",
    "level": "It was {size} {side} its mean of three weeks",
    "daily_mean": "Its mean of a day was {size} {side} that of three weeks",
    "week": "It was {size} {side} what it is at this hour of the week",
    "week_long": "For hours it was {size} {side} what it is at this time of the week",
    "surprise_held": "For 50 minutes it was {size} from what goes with the other sensors' values",
    "surprise_long": "Over three hours it averaged {size} from what goes with the other sensors' values",
    "run": "It had not been at rest for {size}",
    "high": "It had been above its mean for {size}",
    "rest": "It had been below its mean for {size}",
    "steady": "It had not moved for {size}",
    "no_pause": "It had not had an hour's rest for {size}",
    "starts": "It had started {size}",
}


def _size(reason: int, value: float, variable: Variable, step: float) -> str:
    if reason == STARTS:
        return f"{value:.0f} times in {length(STARTS_STEPS * step)}"
    if reason >= RUN:
        return length(value * step)
    number = f"{float(f'{value:.2g}'):.12g}"
    return f"{number} deviations" if reason >= WEEK else f"{number} {variable.unit or ''}".rstrip()


def _sentence(reason: int, variable: Variable, alarm: Record, peaks: Record, step: float) -> str:
    if reason == NEW_STATE:
        return "It was in a state that it had never stayed in before."
    value = alarm["measures"][reason].item()
    words = ("rose", "above", "higher") if value > 0 else ("fell", "below", "lower")
    wording = (
        "It had been in one state for {size}"
        if variable.nominal and RUN <= reason < STARTS
        else _WORDS[REASONS[reason]]
    )
    size, usual = (
        _size(reason, each, variable, step) for each in (abs(value), peaks["top"][side_of(reason, value)])
    )
    sentence = wording.format(size=size, **dict(zip(("moved", "side", "further"), words, strict=True)))
    if peaks["top"][side_of(reason, value)] < 1e-30:
        return sentence + "."
    return f"{sentence}; on nine days in ten it stays within {usual}."


def evidence_of(variable: Variable, alarm: Record, peaks: Record, step: float) -> list[str]:
    """As things stood when the alarm was raised. `step` is a step's length."""
    support, main = alarm["support"], int(alarm["reason"])
    ranked = [
        each
        for each in np.argsort(-support, kind="stable").tolist()
        if support[each] > _LEAST_SHARE * support.max()
    ]
    # A state's other measures only repeat how long it has lasted, and a gauge neither runs nor rests.
    others = [] if variable.nominal else [each for each in ranked if each < RUN and alarm["measures"][each]]
    reasons = dict.fromkeys([main, *others])
    sentences = [_sentence(each, variable, alarm, peaks, step) for each in list(reasons)[:_MOST_REASONS]]
    chance = 1 / (1 + math.exp(-min(max(alarm["first_log_odds"].item(), -30), 30)))
    verdict = f"The model put the chance of a fault at {min(chance, 0.99):.0%}"
    return [*sentences, f"{verdict}, and the evidence at {alarm['first_ratio']:.1f} times the threshold."]
