"""The metrics, by name."""

from collections.abc import Iterable, Iterator, Mapping
from typing import get_args, get_type_hints

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from pipeline.events import AnomalyEvent, ShiftEvent
from pipeline.limits import KEYS_WITH_SERIES, WARM_UP_INSTANCES
from pipeline.metrics.board import Board, DensityStatus, View

_KINDS = get_args(get_type_hints(AnomalyEvent)["kind"])
Samples = Iterable[tuple[tuple[str, ...], float | None]]


def _gauge(name: str, text: str, labels: tuple[str, ...], samples: Samples) -> Metric:
    family = GaugeMetricFamily(f"redwatch_{name}", text, labels=labels)
    for values, value in samples:
        if value is not None:
            family.add_metric(values, value)
    return family


def _per_key(name: str, text: str, values: Mapping[str, float | None]) -> Metric:
    return _gauge(name, text, ("key",), (((key,), value) for key, value in values.items()))


def _counter(name: str, text: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"redwatch_{name}", text, labels=[label])
    for value, count in sorted(counts.items()):
        family.add_metric([value], count)
    return family


def _chosen_keys(view: View) -> tuple[set[str], int]:
    """The keys that get series of their own, alerting ones first, and the number left without."""
    alerting = {s.key for s in view.density if s.incidents} | {e.key for e in view.shifts if e.shifted}
    keys = {status.key for status in view.density} | {event.key for event in view.shifts}
    chosen = sorted(keys, key=lambda key: (key not in alerting, key))[:KEYS_WITH_SERIES]
    return set(chosen), len(keys) - len(chosen)


def _density_metrics(statuses: list[DensityStatus]) -> Iterator[Metric]:
    latest = {status.key: status.latest for status in statuses if status.latest}
    yield _per_key("log_density", "Of the latest instance.", {k: e.log_density for k, e in latest.items()})
    yield _per_key("score", "Of the latest instance.", {k: e.score for k, e in latest.items()})
    yield _per_key(
        "warm_up_ratio",
        "How far the density model has warmed up; 1 once it scores.",
        {k: 1 if e.score is not None else min(e.seq / WARM_UP_INSTANCES, 0.99) for k, e in latest.items()},
    )
    yield _per_key(
        "last_reading_timestamp_seconds",
        "The key's event-time clock.",
        {status.key: status.clock / 1000 for status in statuses if status.clock is not None},
    )
    counts = (((s.key, kind), sum(e.kind == kind for e in s.incidents)) for s in statuses for kind in _KINDS)
    yield _gauge("anomaly_open", "Open incidents.", ("key", "kind"), counts)


def _shift_metrics(events: list[ShiftEvent]) -> Iterator[Metric]:
    spans = {e.key: (e.window_start, e.window_end) for e in events if e.window_start and e.window_end}
    yield _per_key("shift_active", "1 if the latest window has shifted.", {e.key: e.shifted for e in events})
    yield _per_key("shift_p_value", "Of the latest window.", {e.key: e.p_value for e in events})
    yield _per_key("shift_ratio", "The statistic over its alert threshold.", {e.key: e.ratio for e in events})
    yield _per_key(
        "shift_jdd", "JDD between the latest window and its reference.", {e.key: e.jdd for e in events}
    )
    yield _per_key(
        "shift_window_end_timestamp_seconds",
        "When the latest tested window ended.",
        {key: end.timestamp() for key, (_, end) in spans.items()},
    )
    yield _per_key(
        "shift_window_seconds",
        "The length of the latest tested window.",
        {key: (end - start).total_seconds() for key, (start, end) in spans.items()},
    )


def _causes(statuses: list[DensityStatus], shifts: list[ShiftEvent]) -> Metric:
    # One series for each key and kind, so that a rule can join on them: the newest incident speaks.
    causes = {(s.key, str(e.kind)): e.variables[0].name for s in statuses for e in s.incidents if e.variables}
    causes |= {(e.key, "shift"): e.variables[0].name for e in shifts if e.shifted and e.variables}
    samples = (((*alert, variable), 1) for alert, variable in causes.items())
    return _gauge(
        "cause_info", "The first variable of each active alert.", ("key", "kind", "variable"), samples
    )


class BoardCollector(Collector):
    def __init__(self, board: Board) -> None:
        self._board = board

    def collect(self) -> Iterator[Metric]:
        view, tally = self._board.view(), self._board.tally
        chosen, left_out = _chosen_keys(view)
        statuses = [status for status in view.density if status.key in chosen]
        shifts = [event for event in view.shifts if event.key in chosen]
        yield from _density_metrics(statuses)
        yield from _shift_metrics(shifts)
        yield _causes(statuses, shifts)
        for name, text, value in (
            ("ready", "1 while serving; 0 while starting, recovering or stalled.", self._board.ready()),
            ("keys", "Keys with a model on this worker.", len(view.density)),
            ("keys_without_series", "Keys past the limit on per-key series.", left_out),
            ("held_readings", "Readings that wait for a slower partition.", tally.held),
            (
                "last_checkpoint_timestamp_seconds",
                "Of the partition saved longest ago.",
                view.last_checkpoint,
            ),
        ):
            yield _gauge(name, text, (), [((), value)])
        lags = (((topic,), lag) for topic, lag in view.lags.items())
        yield _gauge("consumer_lag_records", "Records not yet fetched.", ("topic",), lags)
        for name, text, value in (
            ("messages", "Sensor messages read.", tally.messages),
            ("instances", "Density events published.", tally.instances),
            ("rejected_messages", "Messages sent to the rejected topic.", tally.rejected),
            ("windows", "Windows tested.", tally.windows),
            ("checkpoint_bytes", "Snapshot bytes written.", tally.checkpoint_bytes),
        ):
            yield CounterMetricFamily(f"redwatch_{name}", text, value)
        irregular = dict(tally.irregular)
        yield _counter(
            "irregular_readings", "Readings that were late, repeated or partly unusable.", "reason", irregular
        )
        yield _counter(
            "incidents", "Incidents opened.", "kind", {kind: tally.incidents[kind] for kind in _KINDS}
        )
