"""Which keys one partition of the RED table admits, and which it lets go."""

from pipeline.kafka.model import Model
from pipeline.kafka.parcels import Parcel
from pipeline.kafka.table import Shard
from pipeline.settings import milliseconds

_SWEEP_BEATS = 10


class Keys:
    def __init__(self, shard: Shard[Model], limit: int) -> None:
        self.shard = shard
        self.holding = {key: model for key, model in shard.entries.items() if model.merge}
        self._limit = limit
        self._modelled = {key for key, model in shard.entries.items() if model.stream and model.has_history}
        # Keys without an instance yet have a limit of their own, so that stray radios take no model's room.
        by_age = sorted(shard.entries.values(), key=lambda model: model.heard_at)
        self._on_trial = dict.fromkeys(model.key for model in by_age if not model.has_history)
        self._caught_up_at: dict[str, int] = {}
        self._sources: list[str] = []
        self._beats = 0

    def admits(self, key: str) -> bool:
        return key in self._modelled or len(self._modelled) < self._limit

    def add(self, model: Model) -> Model:
        self.shard.entries[model.key] = model
        self._modelled.add(model.key)  # until `settle` knows better, so that one round cannot overfill
        return model

    def settle(self, model: Model) -> None:
        """Files a model that has just changed."""
        key = model.key
        self.shard.dirty.add(key)
        self._on_trial.pop(key, None)
        if model.stream and model.has_history:
            self._modelled.add(key)
            return
        self._modelled.discard(key)
        if not model.has_history:
            self._on_trial[key] = None
            if len(self._on_trial) > self._limit:
                self._drop(next(iter(self._on_trial)))

    def _drop(self, key: str) -> None:
        if key not in self.holding:
            del self._on_trial[key], self.shard.entries[key]
            self.shard.dirty.add(key)

    def hear(self, beat: Parcel) -> None:
        self._caught_up_at.update((source, mark.at) for source, mark in beat.marks.items() if mark.caught_up)
        self._beats += 1
        if self._beats % _SWEEP_BEATS == 0:
            self._sources = beat.sources()

    def idle(self) -> list[Model]:
        """Now and then, the models to expire. Only time that every source has been read up to counts."""
        sources, self._sources = self._sources, []
        if not sources:
            return []
        now = min(self._caught_up_at.get(source, 0) for source in sources)
        idle = [
            model
            for model in self.shard.entries.values()
            if model.stream
            and not model.merge
            and now - model.heard_at > milliseconds(model.settings.expire_after)
        ]
        for model in idle:
            if not model.has_history:
                self._drop(model.key)
        return [model for model in idle if model.has_history]
