"""One distributed learner and seven local ones, each held to a budget of parameters.

All have the same task: to name the value of every factor of an example. Each is a function
`(key, task, budget) -> Model`, and takes the largest size that the budget allows.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import PRNGKeyArray
from scipy import special
from scipy.spatial import distance
from sklearn import cluster, linear_model, mixture, neighbors, tree

from jaxdr import train
from jaxdr.core import ArrayLike, InputError, checks, dot, noise
from jaxdr.core.variants import Variants
from jaxdr.geometry import inputs, rectifiers

_Function = Callable[[np.ndarray], Any]


class _Task(NamedTuple):
    """Examples, centred and scaled, with a one-hot target for each factor, side by side.

    Attributes:
        points: A row for each example.
        targets: A column for each value of each factor.
        groups: For each factor, which columns of the targets are its own.
    """

    points: np.ndarray
    targets: np.ndarray
    groups: np.ndarray

    def best(self, scores: ArrayLike) -> np.ndarray:
        """The number of each factor's highest-scoring value."""
        return np.stack([np.asarray(scores)[:, group].argmax(1) for group in self.groups], 1)

    def one_hot(self, values: np.ndarray) -> np.ndarray:
        """The targets that stand for these numbers of values."""
        sizes = self.groups.sum(1)
        return np.hstack([np.eye(n)[column] for n, column in zip(sizes, values.T, strict=True)])


class Model(NamedTuple):
    """What a learner gives: a score for each target, the activity of its units, and its size."""

    scores: _Function
    code: _Function
    parameters: int


@dataclasses.dataclass(frozen=True, eq=False)
class Fitted:
    """A learner that has been trained."""

    model: Model
    task: _Task
    values: list[np.ndarray]
    centre: np.ndarray
    scale: np.ndarray

    @property
    def parameters(self) -> int:
        """The numbers that it stores."""
        return int(self.model.parameters)

    def predict(self, points: ArrayLike) -> np.ndarray:
        """The value of each factor, in the user's own names: shape (examples, factors)."""
        best = self.task.best(self.model.scores(self._scaled(points)))
        return np.stack([names[i] for names, i in zip(self.values, best.T, strict=True)], 1)

    def code(self, points: ArrayLike) -> np.ndarray:
        """The activity of the learner's units: features, clusters, leaves or templates."""
        return np.asarray(self.model.code(self._scaled(points)), float)

    def _scaled(self, points: Any) -> np.ndarray:
        points = inputs.real("points", points, "examples", "inputs")
        return (checks.vectors("points", points, len(self.centre)) - self.centre) / self.scale


def fit(
    key: PRNGKeyArray, learner: Any, points: ArrayLike, factors: ArrayLike, budget: int
) -> Fitted:
    """Train a learner to name every factor of an example.

    Args:
        key: Seeds the learner.
        learner: A function of this module, or its name in `LEARNERS`.
        points: A row of inputs for each example.
        factors: A row of numbers or names for each example.
        budget: The most parameters that the learner may store.
    """
    learner = LEARNERS.resolve(learner)
    points = inputs.real("points", points, "examples", "inputs")
    checks.count("the number of examples", len(points), least=4)
    table, values = inputs.numbered_factors(factors, len(points))
    sizes = [len(names) for names in values]
    centre, scale = inputs.standard(points)
    task = _Task(
        (points - centre) / scale, table, np.repeat(np.eye(len(sizes), dtype=bool), sizes, 1)
    )
    task = task._replace(targets=task.one_hot(table))
    model = learner(checks.key(key), task, checks.count("budget", budget))
    return Fitted(model, task, values, centre, scale)


def distributed(key: PRNGKeyArray, task: _Task, budget: int, epochs: int = 300) -> Model:
    """A layer of rectified features that can be on in any combination, and a linear readout."""
    dim, outputs = task.points.shape[1], task.targets.shape[1]
    units = _affordable(budget, dim + 1 + outputs, fixed=outputs)
    data = task.points.astype(np.float32), task.targets.astype(np.float32)
    network = train.fit(
        key, rectifiers.random(key, [dim, units, outputs]), Partial(_cross_entropy, task.groups),
        data, optimizer=train.annealed_adam(0.05, epochs), epochs=epochs,
    ).model  # fmt: skip
    features = functools.partial(_features, jax.device_get(network.layers[0]))
    weights, biases = jax.device_get(network.layers[1])
    return Model(lambda x: features(x) @ weights.T + biases, features, network.parameters)


def k_means(key: PRNGKeyArray, task: _Task, budget: int) -> Model:
    """Each cluster stores its centre and the commonest value of each factor."""
    cost = task.points.shape[1] + len(task.groups)
    centres = _centres(key, task.points, _affordable(budget, cost))

    def code(points: np.ndarray) -> np.ndarray:
        return _on(distance.cdist(points, centres, "sqeuclidean").argmin(1), len(centres))

    return _averaging(task, code, len(centres) * cost)


def nearest_neighbours(key: PRNGKeyArray, task: _Task, budget: int) -> Model:
    """As many examples as fit are stored, and the nearest 1, 3 or 5 vote on each factor.

    The number of voters is the one that does best when each stored example is left out in turn.
    """
    cost = task.points.shape[1] + len(task.groups)
    kept = noise.generator(key).permutation(len(task.points))[: _affordable(budget, cost, least=2)]
    index, targets = neighbors.NearestNeighbors().fit(task.points[kept]), task.targets[kept]

    def code(voters: int, points: np.ndarray | None) -> np.ndarray:
        return index.kneighbors_graph(points, voters).toarray()

    def right(voters: int) -> float:
        return (task.best(code(voters, None) @ targets) == task.best(targets)).mean()

    votes = functools.partial(code, max((k for k in (1, 3, 5) if k < len(kept)), key=right))
    return Model(lambda points: votes(points) @ targets, votes, len(kept) * cost)


def decision_tree(key: PRNGKeyArray, task: _Task, budget: int) -> Model:
    """Each fork stores an input and a threshold, and each leaf a value of each factor."""
    cost = 2 + len(task.groups)
    leaves = _affordable(budget, cost, fixed=-2, least=2)
    grown = tree.DecisionTreeRegressor(max_leaf_nodes=leaves, random_state=_seed(key))
    ends = np.unique(grown.fit(task.points, task.targets).apply(task.points))
    return _averaging(task, lambda x: (grown.apply(x)[:, None] == ends) * 1.0, len(ends) * cost - 2)


def gaussian_mixture(key: PRNGKeyArray, task: _Task, budget: int) -> Model:
    """Round Gaussians, each with a score for every target, blended by their posteriors."""
    cost = task.points.shape[1] + 2 + task.targets.shape[1]
    gaussians = _mixture(key, task.points, _affordable(budget, cost))
    return _averaging(task, gaussians.predict_proba, gaussians.n_components * cost)


def mixture_of_experts(key: PRNGKeyArray, task: _Task, budget: int, rounds: int = 5) -> Model:
    """Two or more linear experts behind Gaussian gates, trained together by EM.

    References:
        Xu, Jordan and Hinton (1995), An alternative model for mixtures of experts.
    """
    points, targets, _ = task
    dim = points.shape[1]
    cost = dim + 2 + (dim + 1) * targets.shape[1]
    shares = _mixture(key, points, _affordable(budget, cost, least=2)).predict_proba(points)
    rows = np.column_stack([points, np.ones(len(points))])

    def log_gates(x: np.ndarray) -> np.ndarray:
        apart = distance.cdist(x, means, "sqeuclidean")
        return np.log(mass) - (apart / spread + dim * np.log(spread)) / 2

    for _ in range(rounds):
        mass = shares.sum(0) + 1e-9
        means = shares.T @ points / mass[:, None]
        spread = (shares * distance.cdist(points, means, "sqeuclidean")).sum(0) / mass / dim + 1e-2
        weighted = shares.T[:, None, :] * rows.T
        experts = np.linalg.solve(weighted @ rows + np.eye(dim + 1), weighted @ targets)
        errors = ((rows @ experts - targets) ** 2).sum(-1).T
        noise = (shares * errors).sum() / targets.size + 1e-3
        shares = special.softmax(log_gates(points) - errors / noise / 2, 1)

    def gates(x: np.ndarray) -> np.ndarray:
        return special.softmax(log_gates(x), 1)

    def scores(x: np.ndarray) -> np.ndarray:
        return np.einsum("ne,eno->no", gates(x), x @ experts[:, :-1] + experts[:, -1:])

    return Model(scores, gates, len(experts) * cost)


def gaussian_kernel(
    key: PRNGKeyArray, task: _Task, budget: int, widths: Any = (0.5, 1, 2, 4, 8)
) -> Model:
    """Ridge regression on Gaussian bumps round the centres of clusters.

    The width, in units of the distance between neighbouring centres, is the one of `widths` with
    the least leave-one-out error. Wide bumps all overlap, and are then no longer a local code.
    """
    outputs = task.targets.shape[1]
    cost = task.points.shape[1] + outputs
    centres = _centres(key, task.points, _affordable(budget, cost, fixed=outputs + 1, least=2))
    spacing = np.median(np.sort(distance.cdist(centres, centres), 1)[:, :2].max(1)) or 1.0

    def bumps(width: float, points: np.ndarray) -> np.ndarray:
        return np.exp(-distance.cdist(points, centres, "sqeuclidean") / (width * spacing) ** 2 / 2)

    def ridge(width: float) -> tuple[Any, _Function]:
        code = functools.partial(bumps, width)
        return linear_model.RidgeCV([1e-5, 1e-3, 0.1]).fit(code(task.points), task.targets), code

    readout, code = max(map(ridge, widths), key=lambda found: found[0].best_score_)

    def scores(points: np.ndarray) -> np.ndarray:
        return readout.predict(code(points)).reshape(len(points), outputs)

    return Model(scores, code, len(centres) * cost + outputs + 1)


def n_gram(key: PRNGKeyArray, task: _Task, budget: int) -> Model:
    """A suffix tree: an example gets the answer of the longest stored context that it ends in.

    The symbols are the inputs, each as above or below its mean, so one-hot words keep their
    meaning. The commonest contexts are stored, each with a link and a value of each factor.
    """
    cost, symbols = 1 + len(task.groups), task.points[:, ::-1] > 0
    found: list[np.ndarray] = []
    counts, context = [np.array([len(symbols)])], np.zeros(len(symbols), int)
    for column in symbols.T:
        longer, context, count = np.unique(2 * context + column, False, True, True)
        # A context that has the same examples as the one that it extends says nothing new.
        counts.append(count)
        found.append(np.column_stack([longer, count * (count < counts[-2][longer // 2])]))
    news = np.concatenate([[len(symbols) + 1], *(level[:, 1] for level in found)])
    stored = np.argsort(-news, kind="stable")[: min(_affordable(budget, cost), (news > 0).sum())]
    unit = np.full(len(news), -1)
    unit[stored] = np.arange(len(stored))

    def path(points: np.ndarray) -> np.ndarray:
        """The stored context of each length that each example ends in, or -1."""
        context, known, first = np.zeros(len(points), int), np.ones(len(points), bool), 1
        units = [context]
        for column, level in zip((points[:, ::-1] > 0).T, found, strict=True):
            wanted = 2 * context + column
            context = np.searchsorted(level[:, 0], wanted).clip(max=len(level) - 1)
            known &= level[context, 0] == wanted
            units.append(np.where(known, unit[first + context], -1))
            first += len(level)
        return np.stack(units, 1)

    answers = np.zeros((len(stored) + 1, task.targets.shape[1]))
    for units in path(task.points).T:
        np.add.at(answers, units, task.targets)

    def code(points: np.ndarray) -> np.ndarray:
        # Longer contexts are rarer, and so are stored later.
        return _on(path(points).max(1), len(stored))

    return Model(lambda points: code(points) @ answers[:-1], code, len(stored) * cost)


LEARNERS = Variants[Callable[..., Model]]("learner", {
    "distributed": distributed,
    "k-means": k_means,
    "nearest-neighbours": nearest_neighbours,
    "decision-tree": decision_tree,
    "n-gram": n_gram,
    "gaussian-mixture": gaussian_mixture,
    "mixture-of-experts": mixture_of_experts,
    "gaussian-kernel": gaussian_kernel,
    "narrow-kernel": functools.partial(gaussian_kernel, widths=(0.5,)),
})  # fmt: skip


def _cross_entropy(groups: Any, key: Any, network: rectifiers.Rectifier, batch: tuple) -> Any:
    points, targets = batch
    scores = network(points)
    odds = jnp.exp(scores - jax.lax.stop_gradient(scores).max(1, keepdims=True))
    totals = dot(jnp.stack([odds, odds * targets]), groups.T)
    whole, right = jnp.log(totals + 1e-30)
    decay = sum((weights**2).sum() for weights, _ in network.layers)
    return (whole - right).sum(1).mean() + 1e-3 * decay


def _features(layer: tuple, points: np.ndarray) -> np.ndarray:
    return np.maximum(points @ layer[0].T + layer[1], 0)


def _affordable(budget: int, cost: int, fixed: int = 0, least: int = 1) -> int:
    if budget < fixed + least * cost:
        raise InputError(f"this learner needs a budget of {fixed + least * cost}, not {budget}")
    return (budget - fixed) // cost


def _averaging(task: _Task, code: _Function, parameters: int) -> Model:
    """The model in which each unit answers with the mean target of its examples."""
    activity = code(task.points)
    answers = activity.T @ task.targets / (activity.sum(0)[:, None] + 1e-12)
    return Model(lambda points: code(points) @ answers, code, parameters)


def _centres(key: Any, points: np.ndarray, most: int) -> np.ndarray:
    distinct = np.unique(points, axis=0)
    if most >= len(distinct):
        return distinct
    return cluster.KMeans(most, random_state=_seed(key)).fit(points).cluster_centers_


def _mixture(key: Any, points: np.ndarray, most: int) -> mixture.GaussianMixture:
    size = min(most, len(np.unique(points, axis=0)))
    return mixture.GaussianMixture(
        size, covariance_type="spherical", reg_covar=0.05, tol=0.01, random_state=_seed(key)
    ).fit(points)


def _on(units: np.ndarray, size: int) -> np.ndarray:
    return (units[:, None] == np.arange(size)) * 1.0


def _seed(key: Any) -> int:
    return int(noise.generator(key).integers(2**31))
