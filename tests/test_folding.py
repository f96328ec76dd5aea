import copy
import weakref

import pytest
import torch
from torch import nn

from confusion_atlas.models.layers import trace_layers
from confusion_atlas.probing.capture import Capture, evaluating
from confusion_atlas.probing.tuning import tuned
from confusion_atlas.training.networks import resnet10


class Net(nn.Module):
    def __init__(self, between):
        super().__init__()
        self.between = between
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(inplace=True))
        self.conv, self.norm, self.head = nn.Conv2d(8, 8, 3, groups=2), nn.BatchNorm2d(8), nn.Linear(8, 5)
        for norm in (self.stem[1], self.norm):
            for values in (norm.running_mean, norm.running_var, norm.weight.data, norm.bias.data):
                values.uniform_(0.5, 1.5)

    def forward(self, images):
        return self.head(self.between(self, self.conv(self.stem(images))).mean((2, 3)))


def rectified(net, maps):
    return net.stem[2](net.norm(maps))


def plain(net, maps):
    return net.norm(maps)


@pytest.mark.parametrize(
    ("between", "probed", "norms_left"),
    [
        (plain, "norm", 0),
        (plain, "conv", 1),
        (rectified, "norm", 0),
        (rectified, "stem.2#2", 0),
        (lambda net, maps: net.stem[2](net.norm(maps).sub_(1)), "stem", 0),
        (lambda net, maps: (normed := net.norm(maps)).clone() + net.stem[2](normed), "stem", 0),
        (lambda net, maps: net.norm(maps.relu()), "norm", 1),
        (lambda net, maps: net.norm(net.norm(maps)), "stem", 1),
        (lambda net, maps: net.norm(maps.relu_()), "norm", 2),
        (lambda net, maps: net.norm(maps) + 0.01 * maps, "norm", 2),
        (lambda net, maps: net.norm(maps) * net.norm.weight.mean(), "norm", 2),
    ],
)
def test_batch_norms_are_folded_only_where_the_results_stay(between, probed, norms_left):
    torch.manual_seed(0)
    net, (trial, images) = Net(between), torch.randn(2, 7, 3, 12, 12)
    layers, before = [layer for layer in trace_layers(net, trial)[0] if layer.name == probed], copy.deepcopy(net)
    with evaluating(net):
        exact = Capture(net, layers, torch.device("cpu"))
        faster = tuned(exact, trial, False)
        torch.testing.assert_close(faster(images), exact(images))
    assert (
        len(layers) == 1 and sum(isinstance(module, nn.BatchNorm2d) for module in faster.model.modules()) == norms_left
    )
    assert str(net) == str(before) and all(weight.is_contiguous() for weight in net.parameters())
    torch.testing.assert_close(net.state_dict(), before.state_dict(), rtol=0, atol=0)


def test_all_of_a_resnet_s_batch_norms_are_folded():
    torch.manual_seed(0)
    net, trial, images = resnet10(width=8), torch.randn(7, 3, 16, 16), torch.randn(3, 3, 24, 20)
    layers = [layer for layer in trace_layers(net, trial)[0] if layer.name in ("layer1", "layer4")]
    with evaluating(net):
        exact = Capture(net, layers, torch.device("cpu"))
        faster = tuned(exact, trial, False)
        torch.testing.assert_close(faster(images), exact(images))
    assert not any(isinstance(module, nn.BatchNorm2d) for module in faster.model.modules())


def test_the_private_copy_goes_with_its_last_user_and_waits_for_no_collection():
    net, trial = resnet10(width=8), torch.randn(4, 3, 16, 16)
    with evaluating(net):
        copied = weakref.ref(tuned(Capture(net, [], torch.device("cpu")), trial, False).model.layer1)
    assert copied() is None
