import pytest
import torch
import torchvision
from torch import nn

from confusion_atlas import AtlasError
from confusion_atlas.models.factories import build_model
from confusion_atlas.models.layers import select_layers, trace_layers
from confusion_atlas.probing.capture import Capture, evaluating
from tiny_net import Tiny

CPU = torch.device("cpu")


def captured(model, inputs, *patterns):
    layers = select_layers(model, trace_layers(model, inputs)[0], patterns)
    with evaluating(model):
        return dict(zip((layer.name for layer in layers), Capture(model, layers, CPU)(inputs)[1], strict=True))


class Odd(nn.Module):
    class Wrapped(nn.Linear):
        def forward(self, values):
            return {"nothing": None, "values": (super().forward(values), "extra")}

    def __init__(self):
        super().__init__()
        self.twice, self.never, self.wrapped, self.relu = (
            nn.Linear(4, 4),
            nn.Linear(4, 4),
            self.Wrapped(4, 3),
            nn.ReLU(True),
        )

    def forward(self, values):
        return self.wrapped(self.twice(self.relu(self.twice(values))))["values"][0]


def test_repeated_calls_in_place_relus_and_nested_outputs():
    model, inputs = Odd(), torch.randn(7, 4)
    found = captured(model, inputs, "twice", "wrapped")
    assert list(found) == ["twice#1", "twice#2", "wrapped"]
    assert torch.equal(found["twice#1"], model.twice(inputs)) and found["twice#1"].min() < 0
    assert torch.equal(found["wrapped"], model(inputs))
    assert not any(module._forward_hooks for module in model.modules())


def test_a_layer_that_is_never_called_or_misspelt_is_named():
    with pytest.raises(AtlasError, match="'never' is never called"):
        captured(Odd(), torch.randn(7, 4), "never")
    with pytest.raises(AtlasError, match=r"no layer 'secnod'\. The closest are: second"):
        captured(Tiny(), torch.randn(7, 1, 28, 28), "secnod")


def test_patterns_match_one_level():
    assert list(captured(Tiny(), torch.randn(7, 1, 28, 28), "*.1")) == ["first.1", "second.1", "third.1"]


def test_a_model_in_training_mode_is_evaluated_and_each_mode_restored():
    model, inputs = Tiny(), torch.randn(7, 1, 28, 28)
    model.second.eval()
    modes, mean = [module.training for module in model.modules()], model.first[1].running_mean.clone()
    found = captured(model, inputs, "head")["head"]
    assert [module.training for module in model.modules()] == modes and torch.equal(model.first[1].running_mean, mean)
    assert torch.equal(found, model.eval()(inputs))


def test_padding_does_not_change_a_text_s_features():
    class Words(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.mix, self.head = (
                nn.Embedding(20, 6, padding_idx=0),
                nn.Linear(6, 9),
                nn.Linear(9, 2),
            )

        def forward(self, tokens):
            return self.head(self.mix(self.embed(tokens)).mean(1))

    model, tokens = Words(), torch.randint(1, 20, (7, 5))
    padded = captured(model, nn.functional.pad(tokens, (0, 3)), "mix")["mix"]
    torch.testing.assert_close(padded, model.mix(model.embed(tokens)).mean(1))


def test_a_channels_last_map_is_pooled_over_space():
    model, inputs = (
        torchvision.models.SwinTransformer([4, 4], 24, [1, 1], [2, 2], [4, 4]).eval(),
        torch.randn(3, 3, 32, 32),
    )
    (found,) = captured(model, inputs, "features.3").values()
    torch.testing.assert_close(found.unflatten(1, (48, -1)).mean(2), model.features(inputs).mean((1, 2)))


SMALL_VIT = {"img_size": 32, "patch_size": 8}


@pytest.mark.parametrize(
    ("spec", "arguments", "expected", "pooling"),
    [
        ("torchvision:resnet18", {}, "layer1 layer2 layer3 layer4", "grid"),
        (
            "confusion_atlas.training.networks:vgg16",
            {"width": 8},
            "features.5 features.12 features.22 features.32 features.42",
            "grid",
        ),
        ("timm:convnext_atto", {}, "stages.0 stages.1 stages.2 stages.3", "grid"),
        ("torchvision:convnext_tiny", {}, "features.1 features.3 features.5 features.7", "grid"),
        ("timm:vit_tiny_patch16_224", SMALL_VIT, "blocks.0 blocks.4 blocks.7 blocks.11", "class token"),
        ("torchvision:swin_t", {}, "features.1 features.3 features.5 features.7", "grid"),
    ],
)
def test_default_layers_are_the_stages(spec, arguments, expected, pooling):
    if spec.startswith("timm"):
        pytest.importorskip("timm")
    model = build_model(spec, arguments, pretrained=False).module
    layers = select_layers(model, trace_layers(model, torch.randn(7, 3, 32, 32))[0], ())
    assert [layer.name for layer in layers] == expected.split()
    assert {layer.pooling.kind for layer in layers} == {pooling}


def test_running_out_of_memory_halves_the_batch():
    class Hungry(Tiny):
        def forward(self, images):
            if len(images) > 10:
                raise torch.OutOfMemoryError
            return super().forward(images)

    model, inputs = Hungry().eval(), torch.randn(37, 1, 28, 28)
    capture = Capture(model, select_layers(model, trace_layers(model, inputs[:7])[0], ()), CPU)
    with evaluating(model):
        torch.testing.assert_close(capture(inputs)[0], Tiny.forward(model, inputs))
    assert capture.largest_batch == 10


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("resnet18", "not a model spec"),
        ("absent.py:Net", "does not exist"),
        ("tiny_net:Tiyn", "Tiny"),
        ("torchvision:resnet19", "closest are: resnet18"),
    ],
)
def test_a_wrong_model_spec_says_what_is_wrong(spec, message):
    with pytest.raises(AtlasError, match=message):
        build_model(spec, {}, pretrained=False)
