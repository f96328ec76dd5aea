import pandas as pd
import pytest
import torch

from confusion_atlas import AtlasError
from confusion_atlas.models.factories import build_model
from confusion_atlas.training.networks import NETWORKS
from confusion_atlas.training.trainer import Trainer
from confusion_atlas.values.specs import Options, TrainingSpec
from worlds import CLASSES


@pytest.fixture
def trainer(world, tmp_path):
    def build(name, **changes):
        fields = {
            "data": str(world.data),
            "width": 4,
            "epochs": 3,
            "options": Options(device="cpu"),
            **changes,
        }
        return Trainer(TrainingSpec(out=tmp_path / name, **fields))

    return build


def weights(trainer):
    losses = [loss for _, loss in trainer.epochs()]
    assert losses[-1] < losses[0]
    return torch.cat([value.flatten().float() for value in trainer.model.state_dict().values()])


@pytest.mark.parametrize("recipe", ["muon", "sgd"])
def test_a_resumed_training_equals_an_uninterrupted_one(trainer, recipe):
    next(trainer("resumed", recipe=recipe).epochs())
    assert torch.equal(weights(trainer("resumed", recipe=recipe)), weights(trainer("calm", recipe=recipe)))
    with pytest.raises(AtlasError, match="another training"):
        trainer("resumed", recipe=recipe, seed=1)


def test_the_order_seed_changes_the_training_but_not_the_start(trainer):
    first, second = trainer("first"), trainer("second", order_seed=1)
    torch.testing.assert_close(first.model.state_dict(), second.model.state_dict())
    assert not torch.equal(weights(first), weights(second))


def test_a_hierarchy_aware_resnet_trains_its_levels_and_can_be_rebuilt(trainer, tmp_path):
    pd.DataFrame({"class": CLASSES, "coarse": list("aaaaabbbbb"), "fine": list("aabbbccddd")}).to_csv(
        tmp_path / "g.csv", index=False
    )
    own = trainer(
        "aware",
        network="resnet10",
        hierarchy_aware=True,
        options=Options(groups=tmp_path / "g.csv", device="cpu"),
    )
    start = own.model.levels[1].weight.clone()
    weights(own)
    assert start.shape == (2, 4) and not torch.equal(start, own.model.levels[1].weight)
    spec = own.analysis_spec(tmp_path / "run")
    build_model(spec.model, spec.model_args, False).module.load_state_dict(
        torch.load(tmp_path / "aware" / "epoch_3.pth")
    )


@pytest.mark.parametrize("side", [32, 64])
@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_takes_both_sizes(name, side):
    model = NETWORKS[name](classes=7, width=4, **({"side": side} if name == "vit" else {}))
    assert model(torch.randn(2, 3, side, side)).shape == (2, 7)
