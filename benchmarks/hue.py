"""The effect of image changes on maple → oak: python benchmarks/hue.py CHECKPOINT CIFAR100_FOLDER

The checkpoint is the last one that `make bundled-runs` trains.
"""

import sys
from pathlib import Path

from confusion_atlas.models.outputs import Outputs
from confusion_atlas.pipeline.checkpoint_analysis import list_pieces, load, model_of
from confusion_atlas.pipeline.experiments import try_out
from confusion_atlas.pipeline.subject import load_data
from confusion_atlas.values.reporter import Reporter
from confusion_atlas.values.specs import AnalysisSpec, Experiment, Options
from measure import report

source = {"model": "confusion_atlas.training.networks:convnet", "checkpoints": Path(sys.argv[1]), "data": sys.argv[2]}
spec = AnalysisSpec(out=Path(), options=Options(max_samples=20_000), **source)
model = model_of(spec)
load(model, list_pieces(model, spec.checkpoints).pieces[-1], Reporter())
data = load_data(model, spec.data, None, spec.options)
pair = {"true": data.classes.index("maple_tree"), "predicted": data.classes.index("oak_tree")}
for change, degrees in (("hue", 60), ("hue", -60), ("greyscale", 0)):
    for effect in try_out(
        model, data.val, Experiment(epoch=0, change=change, degrees=degrees, **pair), Outputs()
    ).effects:
        report(f"{change} {degrees}, {data.classes[effect.true]}", vars(effect))
