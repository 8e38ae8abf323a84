"""A training step through each layer, beside the same in PyTorch; and sparse retrieval's oracle.

A step is the loss, its gradient to the parameters and to the input, and Adam's update. Both sides
start from the same weights, and their first losses are compared. "fit" is `train.fit`, and "own
loop" one `jax.jit` for each step. PyTorch runs eagerly, with fused Adam and fused attention.
"""

import functools

import entmax
import jax
import jax.numpy as jnp
import numpy as np
import optax
import torch
from flax import nnx
from torch.nn import functional

from benchmarks.timing import header, race, row
from jaxdr import layers, train, vsa
from jaxdr.memory import retrieval

STEPS, ADAM = 20, optax.adam(1e-3)
SPARSE = {"sparsemax": entmax.sparsemax, "entmax": entmax.entmax15}
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype("f")


def tensor(x):
    return torch.tensor(np.array(x))


def attend(w, queries, stored, values, heads, steps=1, sparse=None):
    """`w` maps the names of a `HopfieldAssociation`'s parameters to tensors."""

    def norm(x):
        return functional.layer_norm(x, x.shape[-1:], eps=1e-6)

    def split(x, name):
        x = functional.linear(x, w[f"{name}.kernel"].T, w.get(f"{name}.bias"))
        x = x.unflatten(-1, (heads, -1)).transpose(-2, -3)
        return x if x.ndim == 4 else x[None]

    stored = norm(stored)
    if len(queries) == 1:  # Pooling, in the faster order of products that jaxdr takes too.
        key, value = (w[f"{name}.kernel"].unflatten(-1, (heads, -1)) for name in ("key", "value"))
        q = split(norm(queries), "query")[0, :, 0] * key.shape[-1] ** -0.5
        mixed = ((key * q).sum(-1).T @ stored.mT).softmax(-1) @ stored
        mixed = torch.einsum("bhf,fhd->bhd", mixed, value)
        return mixed.flatten(1) @ w["out.kernel"] + w["out.bias"]
    q, k = split(norm(queries), "query"), split(stored, "key")
    v, q = split(stored if values is None else values, "value"), q.expand(len(k), -1, -1, -1)
    for mixed in [k] * (steps - 1) + [v]:
        if sparse:
            q = SPARSE[sparse](q * q.shape[-1] ** -0.5 @ k.mT) @ mixed
        else:
            q = functional.scaled_dot_product_attention(q, k, mixed)
    return q.transpose(-2, -3).flatten(-2) @ w["out.kernel"] + w["out.bias"]


def square(x):
    return (x * x).mean()


def hopfield(kind, shape, heads, patterns=0, steps=1, sparse=None):
    options = {
        "heads": heads,
        "steps": steps,
        "retrieval": sparse or "softmax",
        "rngs": nnx.Rngs(0),
    }
    sizes = (shape[-1], patterns) if patterns else shape[-1:]

    def peer(w, x):
        own = {name.removeprefix("association."): value for name, value in w.items()}
        sets = w.get("queries", x), w.get("patterns", x), w.get("values")
        return square(attend(own, *sets, heads, steps, sparse))

    return kind(*sizes, **options), normal(*shape), lambda m, x: square(m(x)), peer


def product(batch, features, sizes):
    truth = rng.integers(sizes, size=(batch, len(sizes)))
    labels = tensor(truth).T

    def peer(w, x):
        parts = torch.addmm(w["linear.bias"], x, w["linear.kernel"]).split(sizes, -1)
        return sum(map(functional.cross_entropy, parts, labels))

    layer = layers.Product(features, vsa.MAP(1024), sizes, rngs=nnx.Rngs(0))
    return layer, normal(batch, features), lambda m, x: m.loss(x, truth).mean(), peer


def product_sum(batch, slots, features, sizes, objects):
    truth = rng.integers(sizes, size=(batch, objects, len(sizes)))
    labels = tensor(truth)[:, None].expand(-1, slots, -1, -1).unbind(-1)

    def peer(w, x):
        *parts, count = (x @ w["linear.kernel"] + w["linear.bias"]).split([*sizes, 1], -1)
        count = functional.logsigmoid(count - 3)
        each = count + sum(map(lambda p, i: p.log_softmax(-1).gather(-1, i), parts, labels))
        return (count.exp().sum((1, 2)) - each.logsumexp(1).sum(-1)).mean()

    layer = layers.ProductSum(features, vsa.MAP(1024), sizes, rngs=nnx.Rngs(0))
    return layer, normal(batch, slots, features), lambda m, x: m.loss(x, truth).mean(), peer


def atoms(space, table):
    if isinstance(space, vsa.MAP):
        return table + (table.sign() - table).detach()
    return functional.normalize(table, dim=-1)


def embedding(space, batch, items):
    truth = rng.integers(items, size=batch)
    labels = tensor(truth)

    def loss(layer, x):
        logits = 10 * layer.similarity(x)
        return optax.softmax_cross_entropy_with_integer_labels(logits, truth).mean()

    def peer(w, x):
        rows = atoms(space, w["table"])
        rows = functional.normalize(rows, dim=-1) if isinstance(space, vsa.MAP) else rows
        return functional.cross_entropy(10 * functional.normalize(x, dim=-1) @ rows.T, labels)

    return layers.Embedding(space, items, rngs=nnx.Rngs(0)), normal(batch, space.dim), loss, peer


def binding(space, batch, roles):
    def peer(w, x):
        rows = atoms(space, w["roles.table"])
        if isinstance(space, vsa.MAP):
            return square((x * rows).sum(1))
        return square(torch.fft.irfft((torch.fft.rfft(x) * torch.fft.rfft(rows)).sum(1)))

    layer = layers.RoleBinding(space, roles, rngs=nnx.Rngs(0))
    return layer, normal(batch, roles, space.dim), lambda m, x: square(m(x)), peer


def powers(batch, features, dim):
    layer = layers.PowerEncoding(vsa.FHRR(dim), features, rngs=nnx.Rngs(0))
    unit, (a, b) = tensor(layer.unit[...]), normal(2, dim) / dim
    first, second = tensor(a), tensor(b)

    def loss(layer, x):
        waves = layer(x)
        return square(waves.real @ a + waves.imag @ b - 1)

    def peer(w, x):
        phases = x @ (w["frequencies"] * unit * torch.exp(-w["log_bandwidth"]))
        return square(phases.cos() @ first + phases.sin() @ second - 1)

    return layer, normal(batch, features), loss, peer


CASES = [
    (hopfield, layers.HopfieldAssociation, (32, 16, 32), 4),
    (hopfield, layers.HopfieldAssociation, (16, 128, 256), 8),
    (hopfield, layers.HopfieldAssociation, (32, 64, 128), 4, 0, 3),
    (hopfield, layers.HopfieldAssociation, (32, 64, 128), 4, 0, 1, "sparsemax"),
    (hopfield, layers.HopfieldPooling, (32, 16, 64), 8),
    (hopfield, layers.HopfieldPooling, (16, 1000, 128), 4),
    (hopfield, layers.HopfieldLookup, (64, 32), 2, 100),
    (hopfield, layers.HopfieldLookup, (512, 256), 4, 2000),
    (hopfield, layers.HopfieldLookup, (256, 128), 4, 1000, 1, "entmax"),
    (product, 64, 64, [10, 7, 9]),
    (product, 512, 512, [1000, 1000, 500]),
    (product_sum, 32, 36, 72, [10, 7, 3, 3], 3),
    (product_sum, 64, 100, 256, [100, 50, 50], 8),
    (embedding, vsa.MAP(512), 32, 100),
    (embedding, vsa.HRR(2048), 256, 2000),
    (binding, vsa.MAP(4096), 128, 16),
    (binding, vsa.HRR(256), 32, 8),
    (binding, vsa.HRR(2048), 128, 16),
    (powers, 64, 2, 512),
    (powers, 512, 20, 4096),
]


def compare(make, *sizes):
    layer, x, loss, peer = make(*sizes)
    graph, first, rest = nnx.split(layer, nnx.Param, ...)
    flat = nnx.to_flat_state(first)
    weights = {".".join(map(str, path)): tensor(v[...]).requires_grad_() for path, v in flat}
    inputs, shift = tensor(x), torch.zeros(x.shape[-1], requires_grad=True)
    optimizer = torch.optim.Adam([*weights.values(), shift], 1e-3, fused=True)
    expected, x, zeros = peer(weights, inputs).item(), jnp.asarray(x), jnp.zeros(x.shape[-1])

    # The learned shift stands for the layers below, which need the gradient to the input.
    def objective(key, model, x):
        return loss(model[0], x + model[1])

    @jax.jit(donate_argnums=(0, 1))
    def step(params, moments, x):
        gradient = jax.grad(lambda p: objective(None, (nnx.merge(graph, p[0], rest), p[1]), x))
        change, moments = ADAM.update(gradient(params), moments)
        return optax.apply_updates(params, change), moments

    # Batches differ from step to step, so that XLA can lift no work out of the loop.
    def varying(key, model, x, count):
        return objective(key, model, x + count), {}, count + 1e-9

    def fit():
        options = {"optimizer": ADAM, "epochs": STEPS, "carry": jnp.float32(0)}
        return train.fit(jax.random.key(0), (layer, zeros), varying, x, **options).history["loss"]

    def own_loop():
        params = jax.tree.map(jnp.copy, (first, zeros))
        return functools.reduce(lambda s, _: step(*s, x), range(STEPS), (params, ADAM.init(params)))

    def theirs():
        for _ in range(STEPS):
            optimizer.zero_grad()
            peer(weights, inputs + shift).backward()
            optimizer.step()

    timings = race(fit, own_loop, theirs, least=0.2)
    np.testing.assert_allclose(timings[0].result[0], expected, rtol=1e-3)
    ours, own, torchs = (1e3 * timing.seconds / STEPS for timing in timings)
    shown = " ".join(str(size) for size in sizes if size and not isinstance(size, type))
    row(
        type(layer).__name__,
        shown,
        ours,
        own,
        torchs,
        torchs / ours,
        torchs / own,
        timings[0].compile,
    )


def oracle():
    header("alpha", "scores", "largest error of weights", "of gradients", "ms", "entmax ms")
    forms = {2: entmax.sparsemax, 1.5: entmax.entmax15}
    forms[1.25] = functools.partial(entmax.entmax_bisect, alpha=1.25)
    for alpha, theirs in forms.items():
        for shape, scale in (((4096, 16), 1), ((256, 5000), 0.05), ((256, 5000), 5)):
            scores, incoming, ours = scale * normal(*shape), normal(*shape), retrieval.Entmax(alpha)
            exact = tensor(scores).double().requires_grad_()
            (expected := theirs(exact)).backward(tensor(incoming).double())
            weights, back = jax.vjp(ours, scores)
            # A weight within rounding of zero may fall on either side of the kink.
            clear = ((np.array(weights) > 0) == (expected > 0).numpy()).all(-1) | (alpha < 2)
            error = np.abs(weights - expected.detach().numpy()).max()
            slope = np.abs(back(incoming)[0] - exact.grad.numpy())[clear].max()
            assert max(10 * error, slope) < 1e-4, (error, slope)
            both = functools.partial(ours, scores), functools.partial(theirs, tensor(scores))
            times = (1e3 * timing.seconds for timing in race(*both))
            row(alpha, f"{shape} × {scale}", float(error), float(slope), *times)


def main():
    header("layer", "sizes", "fit ms", "own loop ms", "PyTorch ms", "ratio", "own", "compile s")
    for case in CASES:
        compare(*case)
    print()
    oracle()
