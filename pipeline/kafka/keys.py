"""Which keys one partition of the RED table admits, and which it lets go."""

from pipeline.kafka.model import Model
from pipeline.kafka.parcels import Parcel
from pipeline.kafka.table import Shard
from pipeline.records import SECOND

_SWEEP_SECONDS = 10


class Keys:
    def __init__(self, shard: Shard[Model], limit: int) -> None:
        self.shard = shard
        self.holding = {key: model for key, model in shard.entries.items() if model.merge}
        self.newcomers: dict[str, Model] = {}
        self._limit = limit
        self._modelled = {key for key, model in shard.entries.items() if model.stream and model.has_history}
        # Keys without an instance yet have a limit of their own, so that stray radios take no model's room.
        by_age = sorted(shard.entries.values(), key=lambda model: model.heard_at)
        self._on_trial = dict.fromkeys(model.key for model in by_age if not model.has_history)

    def admits(self, key: str) -> bool:
        return key in self._modelled or len(self._modelled) < self._limit

    def add(self, model: Model) -> Model:
        self.shard.entries[model.key] = model
        self._modelled.add(model.key)  # until `settle` knows better, so that one round cannot overfill
        self.newcomers[model.key] = model
        return model

    def settle(self, model: Model) -> None:
        """Files a model that has just changed."""
        key = model.key
        if self.shard.entries.get(key) is not model:
            return  # dropped earlier in this round
        self.shard.dirty.add(key)
        self.newcomers.pop(key, None)
        self._on_trial.pop(key, None)
        if model.stream and model.has_history:
            self._modelled.add(key)
            return
        self._modelled.discard(key)
        if not model.has_history:
            self._on_trial[key] = None
            while len(self._on_trial) > self._limit and not self._busy(oldest := next(iter(self._on_trial))):
                self.drop(oldest)

    def _busy(self, key: str) -> bool:
        return key in self.holding or self.shard.entries[key].has_waiting

    def drop(self, key: str) -> None:
        self._on_trial.pop(key, None)
        self.shard.entries.pop(key, None)
        self.shard.dirty.add(key)

    def idle(self, beat: Parcel) -> list[Model]:
        """The models to expire. It depends on the beat alone, so that a second run decides alike."""
        if beat.at // SECOND % _SWEEP_SECONDS or not all(mark.caught_up for mark in beat.marks.values()):
            return []
        caught_up, sources = set(beat.marks), set(beat.sources())
        return [model for model in self.shard.entries.values() if model.is_idle(beat.at, caught_up, sources)]
