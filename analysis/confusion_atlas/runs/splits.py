"""What each split is for. A run stores that; a split's name is only the first guess."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

Role = Literal["fitting", "training", "held_out"]
"""Fitting samples are the training samples that the probes are fitted on."""

Roles = Mapping[str, Role | None]
"""The role of each split, in the run's order of the splits. It is ``None`` where nothing tells."""

_TRAINING_WORDS = {"train", "training", "trn", "trainset", "trainval", "fit", "fitting"}
_VALIDATION_WORDS = {"val", "valid", "validation", "validate", "valset", "dev", "devset", "development"}
_TEST_WORDS = {"test", "testing", "testset", "tst", "eval", "evaluation", "holdout", "held", "heldout", "oof"}
_NEGATIONS = {"no", "non", "not"}


def _words(name: str) -> set[str]:
    """The lower-case words of a name such as ``Train2017``, ``val_set`` or ``heldOut``."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def guess_role(name: str) -> Role | None:
    """The role that a split's name states. ``None`` if it states none, or both, as ``train_eval`` does."""
    words = _words(name)
    says_training = bool(words & _TRAINING_WORDS)
    says_held_out = bool(words & (_VALIDATION_WORDS | _TEST_WORDS))
    if says_training == says_held_out or words & _NEGATIONS:
        return None
    return "training" if says_training else "held_out"


def guess_roles(names: Iterable[str]) -> dict[str, Role | None]:
    """The role that each name states."""
    return {name: guess_role(name) for name in names}


def is_trained_on(role: Role | None) -> bool:
    """Whether the model has seen the samples of a split with that role."""
    return role in ("fitting", "training")


def held_out_rank(split: str, roles: Roles) -> tuple[int, int]:
    """A sort key that is highest for the split on which a model is to be judged.

    Validation splits come first, then other held-out splits, then those without a role, and training splits last.
    Among equals, the one that the run lists first wins.
    """
    role = roles[split]
    if role == "held_out":
        rank = 3 if _words(split) & _VALIDATION_WORDS else 2
    else:
        rank = 0 if is_trained_on(role) else 1
    return rank, -list(roles).index(split)


def undecided_splits(roles: Roles) -> list[str]:
    """The splits that could each be the held-out one, where there are several and none is known to be."""
    candidates = [split for split, role in roles.items() if role is None]
    if "held_out" in roles.values() or len(candidates) < 2:
        return []
    return candidates
