"""Reports the alarms that the kernel raises on a key's variables."""

from typing import Any

import numpy as np

from pipeline.detectors.base import Clearance, Detector, Finding, Moment, Report, Reporter
from pipeline.detectors.unusual import causes
from pipeline.detectors.unusual.alarms import BLANK_ALARM, RAISED, RECOVERED, STILL_RAISED, TOLERANCE
from pipeline.detectors.unusual.budget import score_of
from pipeline.detectors.unusual.evidence import evidence_of
from pipeline.detectors.unusual.forest import Forest, load_forest
from pipeline.detectors.unusual.watch import BLANK_POLICY, SCORE_INPUTS, become_normal, watch
from pipeline.events import Cause
from pipeline.features.measures import CHANGE_HELD
from pipeline.features.peaks import margin_of, side_of
from pipeline.features.vector import BLANK_PROFILE, FEATURE_COUNT, describe
from pipeline.models.evidence import Evidence
from pipeline.models.steps import step_length
from pipeline.records import Block, Variable
from pipeline.settings import milliseconds
from pipeline.settings.anomalies import AnomalySettings
from pipeline.state import Part
from pipeline.status import Trace
from pipeline.variables.course import Period, take_closed
from pipeline.variables.table import Fields, Record, StoredTable, VariableTable, fields_of, records_of

# Shared by all keys, since kernels hold the interpreter's lock.
FEATURE_SPACE: Any = np.zeros(FEATURE_COUNT, np.float32)


class UnusualState(Part):
    policy: Fields = {}
    alarms: StoredTable | None = None
    profiles: StoredTable | None = None
    averaged: bool = False
    # The key's age at the latest news, and the names of the variables that are found unusual.
    age: float = 0.0
    found: list[str] = []


class Unusual(Detector):
    __slots__ = (
        "_age", "_averaged", "_found", "_report", "_variables", "alarms", "courses", "harmful",
        "nodes", "policy", "profiles",
    )  # fmt: skip

    def __init__(
        self, settings: AnomalySettings, report: Reporter, state: UnusualState, forest: Forest | None = None
    ) -> None:
        self._report, forest = report, forest or load_forest(settings.model)
        self.nodes, self.policy = forest.nodes, records_of(state.policy, BLANK_POLICY)
        self.policy["incidents_per_week"] = settings.incidents_per_week
        self.policy["learn_for"] = milliseconds(settings.learn_for)
        self.policy["normal_after"] = milliseconds(settings.normal_after)
        for name in ("trees", "most_added", "base", "slope"):
            self.policy[name] = getattr(forest, name)
        self.alarms = VariableTable(BLANK_ALARM, state.alarms)
        self.profiles = VariableTable(BLANK_PROFILE, state.profiles)
        self._averaged, self._age, self._found = state.averaged, state.age, state.found
        self._variables: tuple[Variable, ...] = ()
        # The periods that have closed, for the stream to take.
        self.courses: list[Period] = []
        # The identities of the machines that have stopped or never rest.
        self.harmful = self._harmful()

    def state(self) -> UnusualState:
        return UnusualState(
            policy=fields_of(self.policy),
            alarms=self.alarms.stored(),
            profiles=self.profiles.stored(),
            averaged=self._averaged,
            age=self._age,
            found=self._found,
        )

    def prepare(self, block: Block) -> None:
        """Before the kernel takes the block's first row."""
        if block.variables is not self._variables:
            self._follow(
                block.variables, Moment(block.first_seq, block.clock.item(0) if block.timed else None)
            )
        if self._averaged and not block.averaged:
            # Means are smoother than readings, so their peaks are no measure.
            self.profiles.records["peaks"] = BLANK_PROFILE["peaks"]
            # Nor is the spread of what may switch on and off within the hour.
            self.alarms.records["starts_anew"] |= self.profiles.records["history"]["least_size"] == 0
        if self._averaged or block.averaged:
            # The first readings come among the last means, so a load's sudden swings say little here.
            blurred = block.averaged & (self.profiles.records["history"]["least_size"] == 0)
            self.alarms.records["sensitivity"] = (
                np.array([v.sensitivity for v in block.variables]) - 2 * blurred
            )
        self._averaged = block.averaged

    def process(self, block: Block, evidence: Evidence) -> None:
        """Judges evidence that was found beforehand, as training does."""
        self.prepare(block)
        ticks, place = evidence.ticks, -1
        inputs = np.empty((len(ticks), SCORE_INPUTS))
        own = self.policy, self.profiles.records, self.alarms.records, self.nodes, FEATURE_SPACE
        seen = ticks, evidence.samples, evidence.of_values, evidence.of_changes, block.away
        while place + 1 < len(ticks) and (place := watch(*own, *seen, place + 1, inputs)) >= 0:
            row, _, clock, age = ticks[place].item()
            self.settle(block.first_seq + row, clock if block.timed else None, age)

    def settle(self, seq: int, time: int | None, age: float) -> None:
        """Reports the news of the latest tick."""
        alarms, found, cleared = self.alarms.records, [], []
        self.courses += take_closed(self._variables, alarms["course"])
        if not alarms["news"].any():
            return
        self._age, self.harmful = age, self._harmful()
        for j in sorted(np.flatnonzero(alarms["news"]).tolist(), key=self._blame, reverse=True):
            variable, alarm = self._variables[j], alarms[j]
            if alarm["news"] in (RAISED, STILL_RAISED):
                found.append(self._finding(variable, alarm, time is not None))
            elif alarm["news"] == RECOVERED:
                ago = max(age - alarm["back_at"].item(), 0)
                cleared.append(
                    Clearance("unusual", variable.name, cause=causes.cause(variable, alarm), ago=ago)
                )
        self._found = self._told()
        if found or cleared:
            self._report(Report(Moment(seq, time), found, cleared))

    def know(self, variables: tuple[Variable, ...]) -> None:
        """Takes up the variables' present names, between two blocks."""
        by_identity = {variable.identity: variable for variable in variables}
        self._variables = tuple(
            by_identity.get(identity) or Variable("", identity=identity)
            for identity in self.alarms.identities
        )

    def finds(self, name: str) -> bool:
        return name in self._found

    def accept(self, name: str) -> None:
        if (alarm := self._alarm(name)) is not None:
            # It was a false alarm for certain, and so costs its variable more of the budget.
            alarm["is_fine"], alarm["spent"] = True, alarm["spent"] + 1
            alarm["accepted"] = np.maximum(alarm["accepted"], TOLERANCE * alarm["worst"])

    def relearn(self, name: str) -> bool:
        if (alarm := self._alarm(name)) is not None:
            become_normal(alarm.view(np.dtype((np.record, alarm.dtype))), self._age)
            self.harmful = self._harmful()
        self.rename(name, None)
        return True

    def rename(self, name: str, to: str | None) -> None:
        self._found = [to or "" if each == name else each for each in self._found if to or each != name]

    def cause(self, name: str) -> Cause | None:
        variable = self._variable(name)
        return causes.cause(variable, self.alarms[variable.identity]) if variable else None

    def standing(self, name: str, age: float) -> tuple[bool, float]:
        """Whether the variable is still being learned, and its evidence over the threshold."""
        if (alarm := self._alarm(name)) is None:
            return True, np.nan
        learning = not age - alarm["born"].item() >= self.policy["learn_for"].item()
        return learning, alarm["ratio"].item()

    def trace(self, incident: str, name: str, time: int | None) -> Trace | None:
        if (variable := self._variable(name)) is None:
            return None
        alarm, steps = self.alarms[variable.identity], self.policy["steps"].item()
        return causes.trace(incident, variable, alarm, steps, self._step, time)

    @property
    def _step(self) -> float:
        return step_length(self._age, self.policy["learn_for"].item())

    def _variable(self, name: str) -> Variable | None:
        return next((each for each in self._variables if each.name == name), None)

    def _blame(self, j: int) -> float:
        """Of two variables that no longer go together, both look faulty, but only one has moved."""
        history, peaks = (self.profiles.records[part][j] for part in ("history", "peaks"))
        change = history["measures"][CHANGE_HELD].item()
        usual = peaks["top"][side_of(CHANGE_HELD, change)].item()
        moved = abs(change) / (usual + margin_of(CHANGE_HELD, max(history["size"], 1e-30), peaks["days"]))
        return float(self.alarms.records["log_odds"][j] + np.log(max(moved, 1.0)))

    def _alarm(self, name: str) -> Record | None:
        variable = self._variable(name)
        return None if variable is None else self.alarms[variable.identity]

    def _told(self) -> list[str]:
        alarms = self.alarms.records
        return [
            self._variables[j].name for j in np.flatnonzero(alarms["raised"] & ~alarms["hidden"]).tolist()
        ]

    def _harmful(self) -> frozenset[str]:
        alarms = self.alarms.records
        places = np.flatnonzero(alarms["harmful"] & ~alarms["hidden"]).tolist()
        return frozenset(self.alarms.identities[j] for j in places)

    def _finding(self, variable: Variable, alarm: Record, timed: bool) -> Finding:
        cause, lasted = causes.cause(variable, alarm), self._age - alarm["began"].item()
        profile, budget = self.profiles[variable.identity], self.policy["incidents_per_week"].item()
        peaks = profile["peaks"]
        return Finding(
            fault="unusual",
            cause=cause,
            lasted=lasted,
            summary=causes.summary(cause, alarm, peaks, lasted if timed else None, self._step),
            score=score_of(alarm["worst_ratio"].item(), profile["departure"].item(), budget),
            harmful=bool(alarm["harmful"]),
            evidence=evidence_of(variable, alarm, peaks, self._step),
            place=variable.place,
        )

    def _follow(self, variables: tuple[Variable, ...], at: Moment) -> None:
        self._variables = variables
        self.alarms.follow(variables)
        self.profiles.follow(variables)
        describe(self.profiles.records, variables)
        alarms, watched = self.alarms.records, self.profiles.records["watched"]
        self.policy["watched"] = max(watched.sum(), 1)
        for name in ("muted", "learns", "sensitivity"):
            alarms[name] = [getattr(variable, name) for variable in variables]
        for name in ("raised", "harmful", "ratio"):
            alarms[name][~watched] = 0
        told, self.harmful = self._told(), self._harmful()
        cleared = [Clearance("unusual", name, "retired") for name in self._found if name not in told]
        self._found = told
        if cleared:
            self._report(Report(at, cleared=cleared))
