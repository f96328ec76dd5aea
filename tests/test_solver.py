import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from confusion_atlas.probing.adam import AdamSettings, fit_adam
from confusion_atlas.probing.products import inner_products
from confusion_atlas.probing.solver import Solver, choose_penalty, standardise
from worlds import tensors

FITTING = 3000


@pytest.fixture(scope="module")
def problem():
    """Pooled pixels of real images, with the fitting rows first, and a model's imagined predictions."""
    parts = [tensors("train", FITTING // 10), tensors("test", 200)]
    order = torch.cat(
        [torch.randperm(FITTING, generator=torch.Generator().manual_seed(0)), FITTING + torch.arange(2000)]
    )
    images, true = (torch.cat(part)[order] for part in zip(*parts, strict=True))
    return torch.nn.functional.avg_pool2d(images, 2).flatten(1), true, torch.where(true == 6, 0, true)


def probe(features, true, predicted, lam):
    features = features.clone()
    assert standardise(features, FITTING)
    solver = Solver(features[:FITTING], true[:FITTING], choose_penalty(FITTING, 196))
    fitted = solver.fit(lam, predicted[:FITTING], 10)
    return fitted, fitted.predict(features[FITTING:])[0].numpy()


@pytest.fixture(scope="module", params=[0, 0.3, 1])
def by_scikit_learn(request, problem):
    """A λ, and the held-out predictions for it. Each fitting row counts once with either label."""
    lam = request.param
    features, true, predicted = problem
    features = features.clone()
    standardise(features, FITTING)
    rows = np.tile(features[:FITTING], (2, 1))
    labels = np.concatenate([true[:FITTING], predicted[:FITTING]])
    weights = np.repeat([lam, 1 - lam], FITTING)
    kept = weights > 0
    reference = LogisticRegression(C=1 / (choose_penalty(FITTING, 196) * FITTING), max_iter=2000, tol=1e-6)
    return lam, reference.fit(rows[kept], labels[kept], weights[kept]).predict(features[FITTING:].numpy())


def test_the_solver_agrees_with_scikit_learn(problem, by_scikit_learn):
    true = problem[1]
    lam, theirs = by_scikit_learn
    fitted, ours = probe(*problem, lam)
    assert fitted.converged and (ours == theirs).mean() >= 0.98
    assert abs((ours == true[FITTING:].numpy()).mean() - (theirs == true[FITTING:].numpy()).mean()) <= 0.003
    if lam in (0, 1):  # the model never predicts class 6
        assert (6 in ours) == (lam == 1)


def test_scale_offset_and_dead_channels_change_nothing(problem):
    features, true, predicted = problem
    wild = torch.cat(
        [
            (features + 30) * torch.logspace(-5, 5, 196),
            torch.zeros(len(true), 2),
            torch.full((len(true), 2), 0.1),
        ],
        1,
    )
    assert (probe(wild, true, predicted, 1)[1] == probe(*problem, 1)[1]).mean() >= 0.99


@pytest.mark.parametrize("case", ["as it is", "two classes", "a class of one", "separable", "narrow", "constant"])
def test_the_default_tolerance_comes_close_to_the_minimum(problem, case):
    features, true = problem[0][:FITTING].clone(), problem[1][:FITTING].clone()
    if case == "two classes":
        true = (true == 3).long()
    elif case == "a class of one":
        true[-1] = 10
    elif case == "separable":
        features[:, :10] = torch.eye(10)[true]
    elif case != "as it is":
        features = features[:, 100:103] * (case == "narrow")
    standardise(features, FITTING)
    solver = Solver(features, true, choose_penalty(*features.shape))
    default = solver.fit(1, None, int(true.max()) + 1)
    exact = solver.fit(1, None, int(true.max()) + 1, tolerance=1e-7)
    assert default.converged and default.losses[-1] == pytest.approx(exact.losses[-1], abs=1e-3)


def test_a_probe_says_when_it_did_not_converge(problem, monkeypatch):
    monkeypatch.setattr("confusion_atlas.probing.solver.MAX_PASSES", 3)
    fitted = probe(*problem, 1)[0]
    assert not fitted.converged and len(fitted.losses) == 3


def test_the_paper_s_adam_stops_early_and_depends_on_its_seed(problem):
    features, true, predicted = problem
    fits = [
        fit_adam(features[:FITTING], true[:FITTING], predicted[:FITTING], 1, 10, AdamSettings(0.02, 500), seed)
        for seed in (0, 0, 1)
    ]
    assert torch.equal(fits[0].weights, fits[1].weights) and not torch.equal(fits[0].weights, fits[2].weights)
    assert fits[0].converged and np.argmin(fits[0].losses) == len(fits[0].losses) - 6
    assert (fits[0].predict(features[FITTING:])[0] == true[FITTING:]).float().mean() > 0.76


@pytest.mark.parametrize(("rows", "width", "columns"), [(100, 512, 2048), (1, 1, 1), (1, 7, 3), (3, 1, 7), (5, 9, 1)])
def test_inner_products_equal_numpy_s_in_every_layout(rows, width, columns):
    random = np.random.default_rng(0)
    left = random.normal(size=(rows, width)).astype(np.float32)
    right = random.normal(size=(columns, width)).astype(np.float32)
    for layout in (np.ascontiguousarray, np.asfortranarray, lambda matrix: np.tile(matrix, 2)[:, :width]):
        product = inner_products(torch.from_numpy(layout(left)), torch.from_numpy(layout(right)))
        np.testing.assert_allclose(product, left.astype(float) @ right.T, atol=2e-4)
