import argparse
import os
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from confusion_atlas import AtlasError, AtlasWarning, open_run
from confusion_atlas.models.checkpoints import find_checkpoints
from confusion_atlas.models.weights import read_weights
from tiny_net import Tiny


def renamed(state, rename):
    return {rename(key): value for key, value in state.items()}


SAVED_AS = {
    "bare.pt": lambda state: state,
    "nested.pth": lambda state: {"state_dict": state, "optimizer": {"state": {}}},
    "nested.pth.tar": lambda state: {"model": state, "epoch": 3},
    "nested.ckpt": lambda state: {"model_state_dict": state},
    "parallel.pt": lambda state: renamed(state, lambda key: f"module.{key}"),
    "compiled.pt": lambda state: renamed(state, lambda key: f"_orig_mod.{key}"),
    "partly_compiled.pt": lambda state: renamed(state, lambda key: key.replace("first.", "first._orig_mod.")),
    "lightning.ckpt": lambda state: {
        "state_dict": {**renamed(state, lambda key: f"my_net.{key}"), "loss.weight": torch.ones(2)}
    },
    "with_arguments.pt": lambda state: {
        "model": state,
        "args": argparse.Namespace(lr=0.1),
        "best": np.float64(0.5),
    },
    "weights.safetensors": lambda state: state,
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_usual_way_of_saving_loads(name, tmp_path):
    state = Tiny().state_dict()
    (safetensors.torch.save_file if name.endswith("safetensors") else torch.save)(
        SAVED_AS[name](state), tmp_path / name
    )
    (file,) = find_checkpoints(tmp_path, Tiny()).files.values()
    torch.testing.assert_close(dict(read_weights(file, Tiny()).state), dict(state))


def test_a_real_submodule_called_module_is_left_alone(tmp_path):
    model = nn.ModuleDict({"module": nn.ModuleDict({"fc": nn.Linear(2, 2)}), "fc": nn.Linear(2, 2)})
    torch.save(renamed(model.state_dict(), lambda key: f"module.{key}"), tmp_path / "a.pt")
    torch.testing.assert_close(dict(read_weights(tmp_path / "a.pt", model).state), dict(model.state_dict()))


def test_a_pickled_model_is_refused_and_never_executed(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    for content in (Tiny(), {"model": Tiny().state_dict(), "extra": Trap()}):
        torch.save(content, tmp_path / "a.pt")
        with pytest.raises(AtlasError, match=r"torch\.save\(model\.state_dict\(\)"):
            read_weights(tmp_path / "a.pt", Tiny())
    assert not (tmp_path / "executed").exists()


def test_weights_that_do_not_fit_are_named(tmp_path):
    torch.save(Tiny(100).state_dict(), tmp_path / "a.pt")
    with pytest.raises(AtlasError, match=r"head\.weight is 100×256 in the file and 10×256 in the model"):
        read_weights(tmp_path / "a.pt", Tiny())
    torch.save(renamed(Tiny().state_dict(), lambda key: key.replace("head", "fc")), tmp_path / "a.pt")
    with pytest.raises(AtlasError, match=r"lacks head\.weight.*has no fc\.weight"):
        read_weights(tmp_path / "a.pt", Tiny())


@pytest.mark.parametrize(
    "pattern",
    [
        "epoch_{}.pth",
        "epoch={0}-step={0}00.ckpt",
        "checkpoint-{}.pt",
        "resnet50_{}.pt",
        "resnet18_epoch_{}.pth",
        "cifar10_{}epochs.pt",
    ],
)
def test_checkpoints_come_in_numeric_order_with_gaps_and_without_copies(pattern, tmp_path):
    for epoch in (10, 2, 3):
        torch.save(Tiny().state_dict(), tmp_path / pattern.format(epoch))
    shutil.copy(tmp_path / pattern.format(10), tmp_path / "last.ckpt")
    shutil.copy(tmp_path / pattern.format(3), tmp_path / "best.pth")
    found = find_checkpoints(tmp_path, Tiny())
    assert [(epoch, file.name) for epoch, file in found.files.items()] == [
        (epoch, pattern.format(epoch)) for epoch in (2, 3, 10)
    ]
    assert found.notes == []


def test_a_saved_configuration_without_weights_is_named(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(AtlasError, match=f"{tmp_path.name} holds no weights"):
        find_checkpoints(tmp_path, Tiny())


def test_with_ema_weights_it_says_which_it_used(tmp_path):
    plain = Tiny().state_dict()
    torch.save({"model_ema": Tiny().state_dict(), "model": plain}, tmp_path / "a.pt")
    weights = read_weights(tmp_path / "a.pt", Tiny())
    assert "plain ones, under model," in weights.note
    assert torch.equal(weights.state["head.weight"], plain["head.weight"])


def test_a_truncated_and_a_diverged_checkpoint_are_named_and_the_rest_analysed(world, checkpoints, tmp_path):
    state = torch.load(checkpoints / "epoch_1.pth")
    state["second.0.weight"][0] = torch.nan
    torch.save(state, checkpoints / "epoch_4.pth")
    os.truncate(checkpoints / "epoch_2.pth", 1000)
    cut_short, diverged = world.analyze(tmp_path / "run", checkpoints=checkpoints, layers=["second"]).problems
    assert "epoch_2.pth cannot be read" in cut_short and "epoch_4.pth" in diverged and "NaN" in diverged
    with pytest.warns(AtlasWarning, match="Epoch [24] was not analysed"):
        assert set(open_run(tmp_path / "run").table("probes")["epoch"]) == {1, 3}


def test_folders_saved_by_transformers_load_in_order(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.DistilBertConfig(vocab_size=30, dim=8, n_layers=2, n_heads=2, hidden_dim=8)
    saved = {step: transformers.DistilBertForSequenceClassification(config) for step in (500, 1000)}
    for step, model in saved.items():
        model.save_pretrained(tmp_path / f"checkpoint-{step}")
    fresh = transformers.DistilBertForSequenceClassification(config)
    files = find_checkpoints(tmp_path, fresh).files
    assert list(files) == [500, 1000]
    torch.testing.assert_close(dict(read_weights(files[500], fresh).state), dict(saved[500].state_dict()))
