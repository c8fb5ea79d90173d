"""Alarms on single columns, gathered into incidents."""

from msgspec import Struct, structs

from pipeline.anomaly.pace import SLOT
from pipeline.anomaly.panel import Alarm, ColumnName
from pipeline.events import AnomalyEvent, Cause, moment
from pipeline.records import HOUR, Block

# An alarm this soon after an incident opened is taken for part of it.
SAME_INCIDENT = 3 * HOUR
MOST_CAUSES = 8


class Incident(Struct):
    opening: AnomalyEvent
    opened_at: int
    alarmed: list[ColumnName] = []
    # The latest word on each variable that has been part of it, for the `resolved` event.
    causes: dict[str, Cause] = {}

    def add(self, alarm: Alarm) -> None:
        self.alarmed.append(alarm.name)
        self.causes.setdefault(alarm.cause.name, alarm.cause)

    def explains(self, alarm: Alarm, now: int) -> bool:
        recent = abs(now - self.opened_at) <= SAME_INCIDENT
        return recent or any(name in self.causes for name in alarm.relatives)


def gather(
    key: str, incidents: list[Incident], alarms: list[Alarm], block: Block, score: float
) -> list[AnomalyEvent]:
    """Applies one row's alarms to the open incidents, and returns the events that follow."""
    row = alarms[0].row
    seq, clock = block.first_seq + row, int(block.clock[row])
    now, time = (clock, moment(clock)) if block.timed else (seq * int(SLOT), None)
    unexplained, events = [], []
    for alarm in sorted(alarms, key=lambda alarm: -alarm.distance):
        if not alarm.raised:
            for incident in incidents:
                if alarm.name in incident.alarmed:
                    incident.alarmed.remove(alarm.name)
                    incident.causes[alarm.cause.name] = alarm.cause
        elif host := next((incident for incident in incidents if incident.explains(alarm, now)), None):
            host.add(alarm)
        else:
            unexplained.append(alarm)

    for incident in [incident for incident in incidents if not incident.alarmed]:
        incidents.remove(incident)
        causes = list(incident.causes.values())[:MOST_CAUSES]
        ending = {"seq": seq, "time": time, "state": "resolved", "score": score, "variables": causes}
        events.append(structs.replace(incident.opening, **ending))

    if unexplained:
        causes = list({alarm.cause.name: alarm.cause for alarm in unexplained}.values())[:MOST_CAUSES]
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
        incidents.append(Incident(opening, now))
        for alarm in unexplained:
            incidents[-1].add(alarm)
        events.append(opening)
    return events
