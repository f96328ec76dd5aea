"""The pools and the runs of one side, each made once and kept in the work folder."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from faults import plants, pools, runs
from faults.plants import Trial


@dataclass
class Bench:
    data: Path
    images: Path
    work: Path
    side: str
    seeds: range

    @cached_property
    def cifar(self) -> pools.Pool:
        return pools.cifar(self.images, self.data, self.work, self.side)

    @cached_property
    def pools(self) -> list[pools.Pool]:
        return [self.cifar, pools.banking(self.data, self.work, self.side)]

    def folder(self, *name: object) -> Path:
        return self.work / self.side / "-".join(map(str, name))

    def headed(self, name: str, trial: Trial, seed: int) -> Path:
        features = partial(plants.noise_like, seed=seed) if name == "noise" else plants.features_of
        return runs.once(
            self.folder(name, trial.pool.name, seed), lambda to: runs.with_head(trial, features(trial), to)
        )

    def trained(self, name: str, trial: Trial, seed: int) -> Path:
        def make(out: Path) -> None:
            runs.with_network(
                trial, pools.cifar_pixels(self.images, self.cifar.table, self.work / self.side), seed, out
            )

        return runs.once(self.folder(name, "network", seed), make)
