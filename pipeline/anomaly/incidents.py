"""Alarms on single columns, gathered into incidents."""

from msgspec import Struct, structs

from pipeline.anomaly.panel import Alarm, ColumnName
from pipeline.events import AnomalyEvent, Cause, moment
from pipeline.records import HOUR, MINUTE, Block

# An alarm this soon after an incident opened is taken for part of it.
SAME_INCIDENT = 3 * HOUR
UNTIMED_STEP = 10 * MINUTE
MOST_CAUSES = 8


class Incident(Struct):
    opening: AnomalyEvent
    opened_at: int
    alarmed: list[ColumnName]
    # The latest word on each variable, for the `resolved` event.
    causes: dict[str, Cause] = {}


def gather(
    key: str, incidents: list[Incident], alarms: list[Alarm], block: Block, score: float
) -> list[AnomalyEvent]:
    """Applies one row's alarms to the open incidents, and returns the events that follow."""
    row = alarms[0].row
    seq, clock = block.first_seq + row, int(block.clock[row])
    now, time = (clock, moment(clock)) if block.timed else (seq * UNTIMED_STEP, None)
    events = []
    for incident in list(incidents):
        for alarm in alarms:
            if not alarm.raised and alarm.name in incident.alarmed:
                incident.alarmed.remove(alarm.name)
                incident.causes[alarm.cause.name] = alarm.cause
        if not incident.alarmed:
            incidents.remove(incident)
            causes = list(incident.causes.values())[:MOST_CAUSES]
            ended = {"seq": seq, "time": time, "state": "resolved", "score": score, "variables": causes}
            events.append(structs.replace(incident.opening, **ended))

    raised = sorted((alarm for alarm in alarms if alarm.raised), key=lambda alarm: -alarm.distance)
    if not raised:
        return events
    if not incidents or now - incidents[-1].opened_at > SAME_INCIDENT:
        causes = list({alarm.cause.name: alarm.cause for alarm in raised}.values())[:MOST_CAUSES]
        opening = AnomalyEvent(
            id=f"{key}/{seq}/0",
            key=key,
            seq=seq,
            time=time,
            kind="unusual",
            state="open",
            score=score,
            variables=causes,
        )
        incidents.append(Incident(opening, now, []))
        events.append(opening)
    for alarm in raised:
        incidents[-1].alarmed.append(alarm.name)
        incidents[-1].causes.setdefault(alarm.cause.name, alarm.cause)
    return events
