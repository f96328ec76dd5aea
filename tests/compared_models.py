"""Small tables of predictions to compare."""

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from confusion_atlas_app.cli import app

NAMES = np.array(["ant", "bee", "cat", "dog", "eel", "fox"], dtype=object)
ROWS = np.arange(1200)
TRUE = ROWS % 6
PLACE = ROWS // 6
"""Each sample's place within its class, from 0 to 199."""


def model(seed, accuracy=0.8):
    """Most of its mistakes are every model's."""
    rng = np.random.default_rng(seed)
    luck = np.where(rng.random(1200) < 0.8, np.random.default_rng(99).random(1200), rng.random(1200))
    wrong = (TRUE + rng.integers(1, 6, 1200)) % 6
    ids = [f"s{row}" for row in ROWS]
    return pd.DataFrame({"id": ids, "true": NAMES[TRUE], "predicted": NAMES[np.where(luck < accuracy, TRUE, wrong)]})


def harmed(table, count=80, name="cat", to="dog"):
    table = table.copy()
    table.loc[table.index[(table["true"] == name) & (table["predicted"] == name)][:count], "predicted"] = to
    return table


def is_right(table):
    return table["true"] == table["predicted"]


def saver(folder):
    """A function that writes the two sides as CSV files, and gives their paths."""

    def save(before, after):
        for name, table in (("before", before), ("after", after)):
            table.to_csv(folder / f"{name}.csv", index=False)
        return folder / "before.csv", folder / "after.csv"

    return save


def command(*words):
    return CliRunner().invoke(app, ["compare", *map(str, words)], catch_exceptions=False)
