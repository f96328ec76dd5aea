"""Other ways to find a subgroup. Each ranks a class's held-out samples for each of its clusters, the worst first."""

import numpy as np
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

SHOWN = 10


def _worst_first(rankings: list[np.ndarray], errors: list[float]) -> list[np.ndarray]:
    return [rankings[at] for at in np.argsort(-np.array(errors), kind="stable")]


def k_means(values: np.ndarray, wrong: np.ndarray, clusters: int) -> list[np.ndarray]:
    """For each cluster of a class's held-out samples, its members and then the others, nearest its centre first.
    The cluster that errs most is first, of those that are large enough to fill the list."""
    fitted = KMeans(clusters, n_init=4, random_state=0).fit(values)
    distances, members = fitted.transform(values), [fitted.labels_ == at for at in range(clusters)]
    rankings = [np.lexsort((distances[:, at], ~own)) for at, own in enumerate(members)]
    return _worst_first(rankings, [wrong[own].mean() + (own.sum() >= SHOWN) for own in members])


def domino(values: np.ndarray, right: np.ndarray, slices: int, weight: float, width: int) -> list[np.ndarray]:
    """The error-aware mixture of Eyuboglu et al. 2022, for one class: diagonal Gaussians on principal components, times
    the likelihood of the prediction to the power ``weight``. ``right`` is the model's probability of the class."""
    points, random = PCA(min(width, len(values) - 1), random_state=0).fit_transform(values), np.random.default_rng(0)
    predictions = np.column_stack([1 - right, right])
    members = predictions[:, np.arange(slices) % 2] + 1e-3 * random.random((len(points), slices))
    members /= members.sum(1, keepdims=True)
    for _ in range(100):
        sizes = members.sum(0) + 1e-9
        means, usual = (members.T @ own / sizes[:, None] for own in (points, predictions))
        spread = members.T @ points**2 / sizes[:, None] - means**2 + 1e-2 * points.var(0)
        fits = np.log(sizes) - (((points[:, None] - means) ** 2 / spread) + np.log(spread)).sum(2) / 2
        fits += weight * np.log(predictions @ usual.T + 1e-9)
        members = softmax(fits, 1)
    # Memberships round to 1, and their log-odds do not.
    odds = [fits[:, at] - np.logaddexp.reduce(np.delete(fits, at, 1), 1) for at in range(slices)]
    return _worst_first([np.argsort(-own) for own in odds], list(usual[:, 0] + (sizes >= SHOWN)))
