"""Which frame is meant. The page, the tables, the figures, the exports and ``compare`` all ask here."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from confusion_atlas.runs.splits import Roles, held_out_rank
from confusion_atlas.values.errors import unknown
from confusion_atlas.values.frames import OUTPUT, FrameKey


@dataclass(frozen=True)
class FrameResolver:
    """Chooses among ``keys``, of which there is at least one. ``layers`` are in order of depth."""

    keys: Collection[FrameKey]
    layers: Sequence[str]
    roles: Roles

    def find(
        self,
        epoch: int | None = None,
        layer: str | None = None,
        lam: float | None = None,
        split: str | None = None,
        seed: int | None = None,
    ) -> FrameKey:
        """The frame with the given values. What is left open is settled by ``preference``.

        Only probes have a λ. So a λ without a layer means the deepest probe, and a layer that is no probe ignores it.
        """
        if any(key.layer == layer and key.lam is None for key in self.keys) or layer == OUTPUT:
            lam = None
        wanted = {"epoch": epoch, "layer": layer, "lambda": lam, "split": split, "seed": seed}
        keys = list(self.keys)
        for position, (name, value) in enumerate(wanted.items()):
            if value is None:
                continue
            offered = dict.fromkeys(key[position] for key in keys if key[position] is not None)
            if value not in offered:
                raise unknown(name, value, offered)
            keys = [key for key in keys if key[position] == value]
        return self.best_of(keys)

    def best_of(self, keys: Iterable[FrameKey]) -> FrameKey:
        """The one of ``keys`` that is meant where nothing more is said."""
        return max(keys, key=self.preference)

    def preference(self, key: FrameKey) -> tuple[float, ...]:
        """A sort key: the held-out split, its last epoch, the output or else the deepest layer, the lowest λ."""
        return (
            *held_out_rank(key.split, self.roles),
            key.epoch,
            key.layer == OUTPUT,
            self.layers.index(key.layer),
            -(key.lam or 0),
            -key.seed,
        )
