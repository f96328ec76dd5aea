"""A model from outside the product, on CIFAR-100, against reference values."""

import shutil
import subprocess

import pytest
import torch

from confusion_atlas import open_run
from confusion_atlas.models.factories import build_model
from confusion_atlas.pipeline.commands import run_analysis
from confusion_atlas.taxonomy.compute import extract_taxonomies
from confusion_atlas.taxonomy.spec import TaxonomySpec
from confusion_atlas.values.specs import AnalysisSpec, Options
from confusion_atlas.views.viewed_run import ViewedRun
from worlds import Listener

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cifar(reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cifar")
    for archive in (reference / "data").glob("cifar100-*.tar.gz"):
        subprocess.run(["tar", "xzf", archive], cwd=folder, check=True)
    return folder / "cifar100"


@pytest.fixture(scope="module")
def model(reference):
    return f"{reference}/models/smallnet/smallnet.py:SmallNet"


def run_of(model, checkpoint, data, out, lambdas):
    """A run with its taxonomies, and without the images and features, which nothing here reads."""
    options = Options(
        mean=(0.5071, 0.4867, 0.4408),
        std=(0.2675, 0.2565, 0.2761),
        lambdas=lambdas,
        precision="float32",
        setup_check=False,
        keep_features=False,
        thumbnails_mb=0,
    )
    run_analysis(
        AnalysisSpec(out=out, model=model, checkpoints=checkpoint, data=str(data), options=options), Listener()
    )
    extract_taxonomies(TaxonomySpec(out=out), Listener())
    return out


@pytest.fixture(scope="module")
def trained(reference, model, cifar):
    return run_of(model, reference / "models" / "smallnet" / "epoch_12.pth", cifar, cifar.parent / "trained", (0, 1))


@pytest.fixture
def untrained(model, cifar, tmp_path):
    """A taxonomy comes from the held-out images alone. So it has all of those, and few to fit its probes on."""
    data = tmp_path / "data"
    for folder in (cifar / "train").iterdir():
        (data / "train" / folder.name).mkdir(parents=True)
        for image in sorted(folder.iterdir())[:5]:
            shutil.copy(image, data / "train" / folder.name)
    (data / "test").symlink_to(cifar / "test")
    torch.manual_seed(0)
    torch.save(build_model(model, {}, False).module.state_dict(), tmp_path / "epoch_0.pth")
    return run_of(model, tmp_path / "epoch_0.pth", data, tmp_path / "run", (1,))


def taxonomy_of(path):
    return (
        open_run(path)
        .table("taxonomy")
        .query("source == 'coactivation' and metric == 'cosine' and linkage == 'average'")
        .iloc[0]
    )


def test_accuracies_and_communities(trained):
    run = ViewedRun(trained)
    assert run.views[run.find()].metrics["accuracy"] == pytest.approx(0.679, abs=5e-4)
    for layer, least in zip(run.layers, (0.42, 0.52, 0.60, 0.67), strict=False):
        assert run.views[run.find(layer=layer, lam=1)].metrics["accuracy"] >= least
    community = dict(zip(run.classes, run.views[run.find(layer="layer4", lam=0)].community, strict=True))
    assert len({community[name] for name in ("baby", "boy", "girl", "man", "woman")}) == 1
    assert len({community[name] for name in run.classes if name.endswith("_tree")}) == 1


def test_the_trained_taxonomy_beats_chance_and_the_untrained_one_does_not(trained, untrained):
    learnt, unlearnt = taxonomy_of(trained), taxonomy_of(untrained)
    for score in ("direct_f", "transitive_f"):
        assert learnt[score] >= learnt[f"{score}_chance"] + 0.07
        assert unlearnt[score] <= unlearnt[f"{score}_chance"] + 0.03
    assert learnt["similarity_correlation"] >= 0.4
