"""From a format's report to a reading: rules, housekeeping, kinds, names and the time."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from pipeline.decode import housekeeping
from pipeline.decode.housekeeping import BATTERY, HOUSEKEEPING
from pipeline.decode.message import Report
from pipeline.decode.routes import Route
from pipeline.decode.times import CLOCK_SET_AFTER, CLOCKS_AGREE, EARLIEST, LATEST, settle
from pipeline.decode.values import as_nominal
from pipeline.records import About, Description, Kind, Reading, UnreadableError, Value
from pipeline.settings import Settings

# Bounds on the caches, whatever is sent.
_MOST_PLANNED_FIELDS = 200_000
_MOST_ROUTES = 20_000
_LONGEST_SOURCE = 1000
_LONGEST_DEVICE = 64
_SWITCH_NUMBERS: dict[Value, Value] = {"on": 1.0, "off": 0.0}


class Ignored(NamedTuple):
    """A variable that was left out, and why."""

    key: str
    name: str
    reason: str


class Plan(Struct, gc=False):
    """What becomes of the reports of one source that have the same fields. Their readings share its parts."""

    # What the format said of the fields. A report that says anything else needs another plan.
    said: tuple[dict[str, Kind], dict[str, str], dict[str, About]]
    # The variable of each field that is kept, and of each battery.
    names: dict[str, str] = {}
    batteries: dict[str, str] = {}
    # The variables that the settings make categories, and those that they make numbers.
    nominal: list[str] = []
    numeric: list[str] = []
    kinds: dict[str, Kind] = {}
    about: dict[str, About] = {}
    ignored: list[Ignored] = []


class Shaper:
    def __init__(self, settings: Settings, matched: set[int]) -> None:
        self._settings, self._matched = settings, matched
        self._routes: dict[tuple[object, ...], Route] = {}
        self._plans: dict[tuple[object, ...], Plan] = {}
        self._planned_fields = 0

    def route(self, topic: str, report: Report) -> Route:
        source: tuple[object, ...] = (topic, report.key, report.source, report.prefix)
        if report.tags:
            source += tuple(report.tags.items())
        route = self._routes.get(source)
        if route is None:
            if len(self._routes) >= _MOST_ROUTES:
                self._routes.clear()
            route = Route(self._settings, topic, report)
            self._matched.update(route.rule_numbers)
            if len(str(source)) < _LONGEST_SOURCE:
                self._routes[source] = route
        return route

    def plan(self, route: Route, report: Report) -> Plan:
        fields = (route, report.joined, *report.values)
        plan = self._plans.get(fields)
        if plan is None or plan.said != (report.kinds, report.left_out, report.about):
            self._planned_fields += len(fields)
            if self._planned_fields > _MOST_PLANNED_FIELDS:
                self._plans, self._planned_fields = {}, len(fields)
            plan = self._plans[fields] = _make_plan(route, report)
        return plan

    def shape(
        self, topic: str, report: Report, timestamp: int | None, ignored: list[Ignored] | None
    ) -> Reading | None:
        """None if nothing is left of the report."""
        route = self.route(topic, report)
        if report.describes:
            describes = dict(_described(route, *each) for each in report.describes.items())
            time = _time(report, route, timestamp)[0]
            return Reading(route.key, time, {}, True, key_labels=route.key_labels, describes=describes)
        plan = self.plan(route, report)
        if ignored is not None:
            ignored += plan.ignored
        return follow_plan(route, plan, report, timestamp)


def follow_plan(route: Route, plan: Plan, report: Report, timestamp: int | None) -> Reading | None:
    raw = report.values
    values = {name: raw[field] for field, name in plan.names.items()}
    for name in plan.nominal:
        values[name] = as_nominal(values[name])
    for name in plan.numeric:
        if isinstance(values[name], str):
            values[name] = _SWITCH_NUMBERS.get(values[name])
    batteries = {}
    for field, name in plan.batteries.items():
        about = plan.about.get(name)
        level = housekeeping.charge(field or report.prefix, raw[field], about.unit if about else None)
        if level is not None:
            batteries[name] = level
    clears = report.clears
    if not (values or batteries) and (clears is None or raw or route.silenced):
        return None
    if clears is not None and route.prefix:
        clears = f"{route.prefix}.{clears}"
    # Even empty, `kinds` keeps `send` from writing flat JSON, which would meet the rules again.
    kinds = plan.kinds if plan.kinds or route.rule_numbers else None
    time, doubted = _time(report, route, timestamp)
    joined = report.joined or route.shared
    reading = Reading(route.key, time, values, joined, kinds, clears, plan.about or None, route.key_labels)
    if batteries:
        reading.batteries = batteries
    if doubted:
        device = report.clock or report.key
        reading.received = timestamp
        reading.device = None if device == route.key else device[:_LONGEST_DEVICE]
    return reading


def _make_plan(route: Route, report: Report) -> Plan:
    plan = Plan((dict(report.kinds), dict(report.left_out), dict(report.about)))
    fates = {field: route.fate(field, report.about.get(field)) for field in report.values}
    own_names = {field: route.own_name(field) for field in fates}
    described = {own_names[field]: fate.about for field, fate in fates.items()}
    found = housekeeping.find(described, report.source or report.key, report.joined)
    taken = set()
    for field, (name, kind, reason, included, about) in fates.items():
        if not (reason or included):
            reason = report.left_out.get(field)
            # A variable that the settings give a kind is wanted, whatever its name.
            if reason == HOUSEKEEPING or not (reason or kind):
                reason = found.get(own_names[field], reason)
        if reason in (None, BATTERY) and name in taken:
            name, reason = field, f"another variable is already named {name}"
        if reason in (None, BATTERY):
            taken.add(name)
            if about:
                plan.about[name] = about
        if reason:
            plan.ignored.append(Ignored(route.key, name, reason))
            if reason == BATTERY:
                plan.batteries[field] = name
            continue
        plan.names[field] = name
        if kind is Kind.NOMINAL:
            plan.nominal.append(name)
        elif kind not in (None, Kind.EVENT):
            plan.numeric.append(name)
        if (kind := kind or report.kinds.get(field)) not in (None, Kind.GAUGE, Kind.NOMINAL):
            plan.kinds[name] = Kind(kind)
    return plan


def _described(route: Route, field: str, description: Description) -> tuple[str, Description]:
    """A description under its variable's name. What the settings say of the variable comes first."""
    name, kind, _, included, about = route.fate(field, description.about)
    left_out = "" if included or kind else description.left_out
    return name, replace(description, about=about, kind=kind or description.kind, left_out=left_out)


def _time(report: Report, route: Route, timestamp: int | None) -> tuple[int | None, bool]:
    """The time, and whether the sender's clock disagrees with the record's timestamp.

    That timestamp stands in for a clock that was never set, or that is beyond belief.
    """
    if report.time is None:
        return timestamp, False
    time = settle(report.time, route.zone, timestamp)
    if timestamp is None:
        if not EARLIEST <= time < LATEST:
            raise UnreadableError("the time is outside the years 1000 to 9998")
        return time, False
    if not CLOCK_SET_AFTER <= time < LATEST:
        return timestamp, False
    if abs(time - timestamp) < CLOCKS_AGREE:
        return time, False
    # A device that is ahead, or in another zone than we think, would make what it is joined with late.
    fallible = (route.shared and not report.prefix) or (report.joined and not isinstance(report.time, int))
    return min(time, timestamp) if fallible else time, True
