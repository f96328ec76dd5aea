"""The reference networks and their recipes."""

import numpy as np
import pandas as pd
import pytest
import torch

from confusion_atlas import AtlasError
from confusion_atlas.models.factories import build_model
from confusion_atlas.models.layers import select_layers, trace_layers
from confusion_atlas.training.augmentation import deit
from confusion_atlas.training.networks import NETWORKS, TRANSFORMERS
from confusion_atlas.training.recipes import RECIPES, plateau
from confusion_atlas.training.trainer import Trainer
from confusion_atlas.values.preprocessing import Preprocessing
from confusion_atlas.values.specs import Options, TrainingSpec
from worlds import CLASSES

SAMPLES = 130
"""More than one batch of every recipe here but Muon's."""


@pytest.fixture
def trainer(world, tmp_path):
    def build(name, **changes):
        fields = {
            "data": str(world.data),
            "width": 4,
            "epochs": 3,
            "options": Options(device="cpu", max_samples=SAMPLES),
            **changes,
        }
        return Trainer(TrainingSpec(out=tmp_path / name, **fields))

    return build


def weights(trainer):
    losses = [loss for _, loss in trainer.epochs()]
    assert losses[-1] < losses[0]
    return torch.cat([value.flatten().float() for value in trainer.model.state_dict().values()])


@pytest.mark.slow
@pytest.mark.parametrize(
    "how", [{"recipe": "muon"}, {"recipe": "sgd"}, {"recipe": "effvit-growing", "network": "effvit", "depth": 2}]
)
def test_a_resumed_training_equals_an_uninterrupted_one(trainer, how):
    if "network" in how:  # under DeiT's augmentation the loss takes more steps to fall
        how = {**how, "options": Options(device="cpu")}
    next(trainer("resumed", **how).epochs())
    assert torch.equal(weights(trainer("resumed", **how)), weights(trainer("calm", **how)))
    with pytest.raises(AtlasError, match="another training"):
        trainer("resumed", **how, seed=1)


@pytest.mark.slow
def test_the_order_seed_changes_the_training_but_not_the_start(trainer):
    first, second = trainer("first"), trainer("second", order_seed=1)
    torch.testing.assert_close(first.model.state_dict(), second.model.state_dict())
    assert not torch.equal(weights(first), weights(second))


@pytest.mark.slow
def test_a_hierarchy_aware_resnet_trains_its_levels_and_can_be_rebuilt(trainer, tmp_path):
    pd.DataFrame({"class": CLASSES, "coarse": list("aaaaabbbbb"), "fine": list("aabbbccddd")}).to_csv(
        tmp_path / "g.csv", index=False
    )
    own = trainer(
        "aware",
        network="resnet10",
        hierarchy_aware=True,
        options=Options(groups=tmp_path / "g.csv", device="cpu", max_samples=SAMPLES),
    )
    start = own.model.levels[1].weight.clone()
    weights(own)
    assert start.shape == (2, 4) and not torch.equal(start, own.model.levels[1].weight)
    spec = own.analysis_spec(tmp_path / "run")
    build_model(spec.model, spec.model_args, False).module.load_state_dict(
        torch.load(tmp_path / "aware" / "epoch_3.pth")
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_takes_both_sizes(name):
    shapes = {(32,): {"side": 32}, (64,): {"side": 64}} if name in TRANSFORMERS else {(32, 64): {}}
    for sides, arguments in shapes.items():
        model = NETWORKS[name](classes=7, width=4, **arguments)
        with torch.no_grad():
            assert all(model(torch.randn(2, 3, side, side)).shape == (2, 7) for side in sides)


@pytest.mark.parametrize("bypass", [True, False])
def test_effvit_s_class_token_passes_around_the_feed_forward_part(bypass):
    part = NETWORKS["effvit"](width=4, bypass=bypass).blocks[0].feed_forward
    added = part(torch.randn(2, 17, 16), torch.Size([4, 4]))
    assert added[:, 1:].all() and added[:, 0].any() != bypass


def test_effvit_is_probed_on_its_blocks_class_tokens():
    model = NETWORKS["effvit"](width=4, depth=4)
    layers = select_layers(model, trace_layers(model, torch.randn(3, 3, 32, 32))[0], ())
    assert [(layer.name, layer.pooling.kind) for layer in layers] == [
        (f"blocks.{at}", "class token") for at in range(4)
    ]


def test_images_grow_from_32_pixels_or_from_half_their_side():
    side = RECIPES["effvit-growing"].side
    assert [side(32, share) for share in (0, 0.1, 0.2, 0.25, 0.9)] == [16, 16, 24, 32, 32]
    assert [side(224, share) for share in (0, 0.2, 0.25)] == [32, 168, 224] and RECIPES["effvit"].side(32, 0) == 32


def test_the_plateau_schedule_is_pytorch_s():
    optimiser = torch.optim.SGD([torch.zeros(1)], 1.0)
    theirs, losses = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser), [3, 2, *[2.5] * 14, 1, *[1] * 25]
    for done, loss in enumerate(losses, 1):
        theirs.step(loss)
        assert plateau(0, losses[:done]) == pytest.approx(optimiser.param_groups[0]["lr"])
    assert plateau(0, losses) == pytest.approx(0.001)


def test_mixed_images_hold_the_share_of_the_other_that_the_loss_is_told(monkeypatch):
    for name in ("RandAugment", "RandomErasing"):
        monkeypatch.setattr(f"torchvision.transforms.v2.{name}", lambda *_, **__: torch.nn.Identity())
    black_and_white, random = torch.arange(2.0).view(2, 1, 1, 1).expand(2, 1, 32, 32), np.random.default_rng(0)
    for _ in range(10):
        batch = deit(black_and_white, Preprocessing(mean=(0.0,), std=(1.0,)), random)
        assert batch.inputs.mean((1, 2, 3)).tolist() == pytest.approx([batch.mixed, 1 - batch.mixed], abs=1e-6)
