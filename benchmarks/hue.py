"""The effect of image changes on maple → oak: python benchmarks/hue.py CHECKPOINT CIFAR100_FOLDER

The checkpoint is the last one that `make bundled-runs` trains.
"""

import sys
import tempfile
from pathlib import Path

from confusion_atlas import Recorder
from confusion_atlas.pipeline.checkpoint_analysis import list_pieces, load, model_of
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec
from measure import report

source = {"model": "confusion_atlas.training.networks:convnet", "checkpoints": Path(sys.argv[1]), "data": sys.argv[2]}
spec = AnalysisSpec(out=Path(), **source)
model = model_of(spec)
load(model, list_pieces(model, spec.checkpoints).pieces[-1], Reporter())
with tempfile.TemporaryDirectory() as folder:
    record = Recorder(model.module, spec.data, out=Path(folder, "run"), max_samples=20_000, lambdas=1)
    record(0)
    for change in ("hue 60", "hue -60", "greyscale"):
        for effect in record.test_hypothesis("maple_tree", "oak_tree", change).to_dict("records"):
            report(f"{change}, {effect['true']}", effect)
