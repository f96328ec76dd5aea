"""A class as two lumps, of which one errs more and may be rarer in training."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

STARTS = 12
ROUNDS = 12
SHRINKAGE = 0.3


@dataclass(frozen=True, eq=False)
class Members:
    """A class's (samples, components) ``values``. Only ``tested`` samples can be ``mistaken``."""

    values: np.ndarray
    tested: np.ndarray
    mistaken: np.ndarray

    def without(self, rows: np.ndarray) -> "Members":
        return Members(*(np.delete(part, rows, 0) for part in (self.values, self.tested, self.mistaken)))


@dataclass(frozen=True, eq=False)
class Subgroup:
    """Along ``direction`` the rest lies around ``rest``, and the subgroup around ``own``."""

    direction: np.ndarray
    rest: float
    own: float
    share: float

    def place(self, values: np.ndarray) -> np.ndarray:
        return (values @ self.direction - self.rest) / max(self.own - self.rest, 1e-9)

    def odds(self, values: np.ndarray) -> np.ndarray:
        """The log-odds of belonging to it, for a held-out sample."""
        return values @ self.direction - (self.rest + self.own) / 2 + logit(self.share)


def fit_subgroup(members: Members) -> Subgroup:
    """Expectation maximisation, from several starts at once: the neighbours of an error each."""
    tested, mistaken, size = members.tested, members.mistaken, len(members.values)
    centre = members.values.mean(0)
    spread = np.cov(members.values.T, bias=True).reshape(len(centre), -1)
    spread += (SHRINKAGE * np.trace(spread) / len(spread) + 1e-9) * np.eye(len(spread))
    whitening = np.linalg.inv(np.linalg.cholesky(spread)).T
    points = (members.values - centre) @ whitening
    raw = members.values - centre
    seeds = np.vstack([raw[mistaken][:STARTS], raw[mistaken].mean(0), raw[tested].mean(0)])
    likeness = raw @ seeds.T
    inside = (likeness >= np.quantile(likeness[tested], 0.8, axis=0)).astype(float)
    groups = np.stack([~tested, tested & ~mistaken, mistaken], 1).astype(float)
    for _ in range(ROUNDS):
        share = (inside.sum(0) + 0.5) / (size + 1)
        gap = points.T @ inside / (size * share * (1 - share))
        length = (gap**2).sum(0)
        within = np.maximum(1 - share * (1 - share) * length, 1e-3)
        direction = gap / within
        rest, own = -share * length / within, (1 - share) * length / within
        odds = points @ direction - (rest + own) / 2
        shares = (groups.T @ inside + 0.5) / (groups.sum(0)[:, None] + 1)
        priors = groups @ shares
        inside = expit(odds + logit(priors))
    along = points @ gap
    fit = (
        -size / 2 * np.log(within)
        - ((points @ direction - rest) ** 2 / np.maximum(own - rest, 1e-9) - along**2 / np.maximum(length, 1e-9)).sum(0)
        / 2
        + np.logaddexp(np.log1p(-priors), odds + np.log(priors)).sum(0)
    )
    best = int(np.argmax(np.where(shares[2] > shares[1], fit, -np.inf)))
    found = whitening @ direction[:, best]
    offset = float(centre @ found)
    return Subgroup(
        found, offset + rest[best], offset + own[best], float((inside[tested, best].sum() + 0.5) / (tested.sum() + 1))
    )
