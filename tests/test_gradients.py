"""Gradients equal finite differences, or are refused with the way round."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from calls import CALLS, KEY, X
from differences import check_gradient, moved
from sklearn import datasets

import jaxdr
from jaxdr import InputError, Status, coding, memory, vsa
from jaxdr.memory import associators, continuous, dense, hopfield
from jaxdr.vsa import encoders

rng = np.random.default_rng(0)
DIGITS = np.float32(datasets.load_digits().data[:40] / 8 - 1)

# Prefixes of the calls that refuse a gradient.
REFUSED = """
factorize| resonator.scenes.factorize resonator.scenes.trace resonator.superposition
resonator.trees.decode resonator.trees.find coding.decode coding.encode coding.gaussian
vsa.classify.fit_retraining vsa.classify.fit_adaptive vsa.classify.fit_quantized
vsa.classify.fit_binary memory.store_hopfield memory.store_graded memory.store_pulsed
memory.store_interactive memory.store_brain memory.store_bidirectional memory.store_polynomial
memory.store_sparse memory.analysis.basins memory.associators.bidirectional
memory.boltzmann.complete memory.boltzmann.exact
memory.boltzmann.sample memory.dense.polynomial memory.hopfield.add
memory.hopfield.settle memory.hopfield.store memory.hopfield.trace memory.restricted.gibbs
memory.restricted.log_partition memory.sparse.distributed networks.concepts.add
networks.concepts.split networks.inference.recall networks.inference.tally
networks.inference.landscapes.sample networks.inference.landscapes.search
networks.inference.landscapes.settle networks.raam.decode networks.relations.learn
networks.roles.ask networks.roles.follow networks.words.accuracy networks.words.read
""".split()  # noqa: SIM905
# They count, draw or label, or like `flip` and `newhop` take only values that a move would spoil.
FLAT = """
resonator.scenes.overlap resonator.scenes.random_objects memory.flip memory.store_newhop
memory.continuous.newhop memory.analysis.information memory.analysis.label coding.accuracy
coding.changes coding.resolution
""".split()  # noqa: SIM905


def listed(name, prefixes):
    return f"{name.replace(' ', '_')}|".startswith(tuple(prefixes))


@pytest.mark.parametrize("name", [name for name in CALLS if "residues" not in name])
def test_a_call_of_the_table_has_its_gradient_or_refuses(name):
    """Every float that the function is given moves, those in its models too."""
    *variant, function = CALLS[name].args

    def call(t):
        def shifted(*args, **kwargs):
            args, kwargs = moved((args, kwargs), t)
            return function(*args, **kwargs)

        return CALLS[name].func(*variant, shifted, KEY, jnp.float32(X))

    if listed(name, REFUSED):
        with pytest.raises(InputError, match="no gradient"):
            check_gradient(call)
    else:
        # Adam's first steps are nearly the signs of gradients, so a difference must be short.
        options = {"step": 5e-5, "tolerance": 0.1} if "raam.train_" in name else {}
        assert (check_gradient(call, (0.0, 0.1), **options) == 0) == listed(name, FLAT)


@pytest.mark.filterwarnings("ignore:nothing can be found")
@pytest.mark.parametrize("name", vsa.SPACES)
def test_every_operation_of_a_space(name):
    space = vsa.space_named(name, 16)
    atoms = space.random(KEY, 4) * 1.0
    # A residue of 0 would not move, and those of MCR have a kink at whole numbers.
    atoms = atoms + 0.3 if isinstance(space, vsa.CGR) else atoms

    def operations(t):
        a, b, weights, exponent = moved(
            (atoms[:2], atoms[2:], jnp.array([0.6, 1.3]), jnp.float32(0.7)), t
        )
        b = jax.lax.stop_gradient(atoms[2:]) if name == "mbat" else b
        bound, total = space.bind(a, b), space.bundle(a, weights)
        results = {
            "bind": bound,
            "unbind": space.unbind(bound, b),
            "bundle": space.embed(total),
            "add": space.embed(space.subtract(space.add(total, b[0]), a[1])),
            "move": space.shuffle(space.permute(space.negate(a))),
            "similarity": space.similarity(a, b),
            "paired": space.paired_similarity(a, b),
            "cleanup": vsa.cleanup(space, a, total),
            "soft": space.embed(vsa.soft_cleanup(space, a, total, temperature=0.3)),
        }
        if not space._is_discrete:
            results["normalize"] = space.normalize(a), space.normalize(total)
        if name in ("hrr", "fhrr"):
            base = space.unitary(a, positive=True) if name == "hrr" else a
            results["power"] = space.power(base, exponent)
        return results

    # MCR is piecewise linear, and a longer step would cross its kinks unseen.
    assert check_gradient(operations, (0.0, 0.1), 2e-4 if name == "mcr" else 2e-3, 0.003)


@pytest.mark.parametrize("prepared", [False, True])
def test_cleanup_of_signs_has_the_gradient_of_the_cosine(prepared):
    space, items = vsa.MAP(64), np.where(DIGITS > 0, 1, -1)
    book = vsa.prepare(space, items[:10]) if prepared else items[:10]
    query = np.float32(items[30])
    best = items[np.argmax(items[:10] @ query)]
    gradient = jax.grad(lambda x: vsa.cleanup(space, book, x).similarity)(query)
    np.testing.assert_allclose(gradient, (best - best @ query / 64 * query) / 64, atol=1e-6)
    assert np.abs(gradient).max() > 0.01


def test_soft_cleanup_is_a_softmax_of_cosines():
    items, queries = DIGITS[:10], DIGITS[10:14]
    unit = DIGITS / np.linalg.norm(DIGITS, axis=1, keepdims=True)
    odds = np.exp(unit[10:14] @ unit[:10].T / 0.1)
    blend = vsa.soft_cleanup(vsa.HRR(64), items, queries, temperature=0.1)
    np.testing.assert_allclose(blend, odds / odds.sum(1, keepdims=True) @ items, atol=1e-5)
    cold = vsa.soft_cleanup(vsa.HRR(64), items, queries, temperature=1e-6)
    np.testing.assert_array_equal(cold, items[odds.argmax(1)])
    with pytest.raises(InputError, match="temperature"):
        vsa.soft_cleanup(vsa.HRR(64), items, queries, temperature=0)


@pytest.mark.parametrize("name", ["map", "bsc", "hlb", "sparse", "cgr"])
def test_a_discrete_normalize_passes_straight_through_or_refuses(name):
    space, x, weights = vsa.space_named(name, 64), DIGITS[0] + 0.01, DIGITS[1]
    atoms, back = jax.vjp(lambda x: space.normalize(x, straight_through=True), x)
    np.testing.assert_array_equal(atoms, space.normalize(x))
    np.testing.assert_array_equal(back(weights)[0], weights)
    with pytest.raises(InputError, match="straight_through=True"):
        jax.grad(jax.jit(lambda x: space.normalize(x) @ weights))(x)


def test_encoders_have_gradients_to_their_values():
    spaces = vsa.FHRR(64), vsa.HRR(64)
    made = [encoders.fractional_power(KEY, space, 4) for space in spaces]
    made += [encoders.fourier_features(KEY, spaces[1], 4), encoders.projection(KEY, spaces[0], 4)]
    zones, points = (
        coding.zones(KEY, 64, 0.3, profile=coding.gaussian),
        jnp.asarray(DIGITS[:3, 2:6]),
    )

    def codes(t):
        rows = moved(points, t)
        return [encoder.encode(rows) for encoder in made], coding.encode(
            zones, 0.5 + rows[:, :2] / 4
        )

    assert check_gradient(codes, tolerance=0.003)


WEIGHTS = np.float32(np.cov(DIGITS.T) / 2)
MEMORIES = {
    "graded": lambda w, p: continuous.graded(w, bias=p[0] / 4, gain=1.5, dt=0.3),
    "softmax": lambda w, p: dense.softmax(p, 0.12),
    "attention": lambda w, p: dense.softmax(p, 0.1, euclidean=False),
    "interactive": lambda w, p: continuous.interactive(w, signed=True),
    "brain-state": lambda w, p: continuous.Saturating(0.2 * w, p[0] / 4, tolerance=1e-6),
    "newhop": lambda w, p: continuous.newhop(0.5 * p),
    "iterated": lambda w, p: associators.linear(p, rule="correlation", iterated=True),
    "projection": lambda w, p: associators.linear(p, iterated=True),
}


@pytest.mark.parametrize("name", MEMORIES)
def test_recall_has_the_gradient_of_its_steps(name):
    """The oracle is JAX's own backpropagation through every step, with no early end."""
    inputs = WEIGHTS, DIGITS[:6], DIGITS[10:13]
    incoming = DIGITS[20:23]

    def recalled(w, patterns, cues, steps):
        return (
            MEMORIES[name](w, patterns).recall(KEY, cues, max_steps=steps).state * incoming
        ).sum()

    def unrolled(w, patterns, cues, steps):
        model = MEMORIES[name](w, patterns)

        def step(state, i):
            new = jax.vmap(model.step, (0, None))(state, jnp.uint32(0))
            return jax.tree.map(lambda a, b: jnp.where(i < steps, a, b), new, state), None

        last, _ = jax.lax.scan(step, jax.vmap(model.start)(cues), jnp.arange(300))
        return (jax.vmap(model.output)(last) * incoming).sum()

    ours, plain = (jax.jit(jax.grad(f, (0, 1, 2))) for f in (recalled, unrolled))
    # Along the patterns' span a projection neither grows nor fades, so rounding adds up.
    for steps in (1, 2, 13) if name == "projection" else (1, 2, 13, 300):
        found, expected = ours(*inputs, steps), plain(*inputs, steps)
        size = max(np.abs(x).max() for x in expected)
        assert size > 0.01
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_allclose(a, b, atol=2e-3 * size)

    def states(t):
        w, patterns, cues = moved((jnp.asarray(WEIGHTS), *jnp.split(0.9 * DIGITS[:9], [6])), t)
        return MEMORIES[name](w, patterns).recall(KEY, cues, max_steps=13).state

    assert check_gradient(states, step=1e-3)


def test_a_fixed_point_has_its_implicit_gradient_in_memory_that_ignores_the_limit():
    """For y = W y + b it is (1 - Wᵀ)⁻¹ g, even from a cue that is the fixed point already."""
    w, bias, incoming = 0.2 * WEIGHTS, DIGITS[0] / 50, DIGITS[1]
    rest = np.linalg.solve(np.eye(64) - w, bias)
    cues = np.float32([rest, 0 * rest, np.nan * rest])

    def loss(bias, limit):
        result = continuous.Saturating(w, bias, tolerance=1e-6).recall(KEY, cues, max_steps=limit)
        return (result.state[:2] * incoming).sum(), result

    gradient = jax.jit(jax.grad(loss, has_aux=True), static_argnums=1)
    short, long = (gradient.lower(bias, limit).compile() for limit in (100, 10**9))
    found, result = long(bias)
    assert result.status.tolist() == [Status.CONVERGED, Status.CONVERGED, Status.NON_FINITE]
    assert result.steps[0] == 1
    np.testing.assert_allclose(found, 2 * np.linalg.solve(np.eye(64) - w.T, incoming), atol=1e-3)
    assert long.memory_analysis().temp_size_in_bytes == short.memory_analysis().temp_size_in_bytes


def test_the_span_of_orthogonal_patterns_has_a_gradient():
    """Their singular values are equal, where the derivative of the SVD divides by zero."""
    patterns = jnp.array([[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 0]]) / 2
    assert check_gradient(lambda t: continuous.newhop(patterns + t * DIGITS[:3, 2:6]).weights)


SIGNS = np.where(DIGITS[:3] > 0, 1.0, -1.0)


@pytest.mark.parametrize(
    ("function", "way_round"),
    [
        (lambda x: dense.softmax(DIGITS).recall(KEY, x).state, "give it a beta"),
        (lambda x: dense.softmax(DIGITS).attention(x)[:1], "give it a beta"),
        (lambda x: continuous.pulsed(WEIGHTS).recall(KEY, x).state, "graded"),
        (lambda x: hopfield.store(SIGNS).recall(KEY, x).state, "HopfieldAssociation"),
        (lambda x: memory.store(KEY, "polynomial", SIGNS).recall(KEY, x).state, "graded"),
        (lambda x: encoders.levels(KEY, vsa.MAP(64), 9, -1, 1).encode(x), "fractional_power"),
        (lambda x: encoders.levels(KEY, vsa.HRR(64), 9, -1, 1).encode(x), "fractional_power"),
        (lambda x: encoders.levels(KEY, vsa.HRR(64), 9).decode(x).value, "similarity"),
        (lambda x: vsa.MBAT(64).bind(DIGITS[1], x), "VTB"),
    ],
)
def test_a_gradient_that_would_be_zero_is_refused(function, way_round):
    with pytest.raises(InputError, match=f"no gradient.*{way_round}"):
        jax.grad(lambda x: (1.0 * function(x)).sum())(DIGITS[0])


def test_what_has_no_gradient_can_still_be_a_metric():
    space, books = vsa.MAP(64), np.stack([SIGNS, SIGNS[::-1]])

    def loss(x):
        answer = jaxdr.factorize(KEY, space, books, x)
        return (x * jax.lax.stop_gradient(space.normalize(x))).sum(), answer.similarity

    gradient, similarity = jax.jit(jax.grad(loss, has_aux=True))(SIGNS[0] * SIGNS[1] * 3)
    np.testing.assert_array_equal(gradient, SIGNS[0] * SIGNS[1])
    assert similarity == pytest.approx(1)


def test_a_softmax_memory_without_beta_has_a_gradient_to_the_pattern_that_it_recalls():
    gradient = jax.grad(lambda p: dense.softmax(p).recall(KEY, DIGITS[2]).state.sum())(DIGITS[:4])
    np.testing.assert_allclose(gradient.mean(1), [0, 0, 1, 0], atol=1e-6)
