import numpy as np
import pytest
import torch

from confusion_atlas.store.folder import RunFolder

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize(("precision", "least"), [("float32", 0.98), ("auto", 0.96)])
def test_the_gpu_agrees_with_the_cpu(world, analysed, tmp_path, precision, least):
    assert "on cuda" in world.analyze(tmp_path / "run", device="cuda", precision=precision).notes[0]
    gpu, cpu = RunFolder(tmp_path / "run"), RunFolder(analysed)
    assert np.mean([np.mean(gpu.frame(key).predicted == cpu.frame(key).predicted) for key in cpu.records]) >= least


def test_the_paper_s_recipe_runs_on_the_gpu(world, tmp_path):
    world.analyze(tmp_path / "run", device="cuda", recipe="paper", lambdas=[1], layers=["first"], probe_rate=0.003)
    run = RunFolder(tmp_path / "run")
    assert np.mean(run.frame(run.find()).predicted == run.true_labels("val")) > 0.6
