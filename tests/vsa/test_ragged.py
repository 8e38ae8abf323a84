"""Lists of examples of unequal size."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxdr import _batching, vsa
from jaxdr.core import InputError
from jaxdr.vsa import encoders, graphs, sequences, sets

KEY = jax.random.key(0)


def draw(lengths, symbols=7, row=()):
    rng = np.random.default_rng(0)
    return [rng.integers(0, symbols, (length, *row)) for length in lengths]


def signs(dim, count=7):
    return np.random.default_rng(1).choice(np.int8([-1, 1]), (count, dim))


def plain_ngrams(items, n):
    count = max(len(items) - n + 1, 0)
    factors = [np.roll(items[j : j + count].astype(int), n - 1 - j, -1) for j in range(n)]
    return np.prod(factors, 0).sum(0)


def plain_graph(nodes, edges, directed=True):
    edges = edges if directed else np.concatenate([edges, edges[edges[:, 0] != edges[:, 1], ::-1]])
    return (np.roll(nodes, 1, -1)[edges[:, 1]].astype(int) * nodes[edges[:, 0]]).sum(0)


def plain_sequence(items):
    return sum((np.roll(x, i) for i, x in enumerate(items)), np.zeros(items.shape[1], int))


@pytest.mark.parametrize(("dim", "n"), [(70, 1), (300, 4)])
def test_texts_of_any_length_and_number_share_one_program(dim, n, compiles):
    space, book = vsa.MAP(dim), signs(dim)
    batches = [draw(range(40)), draw([5, 5]), draw([0]), draw([3] * 600), draw([2, 20_000, 9])]
    with compiles() as seen:
        results = [encoders.token_ngrams(space, book, texts, n) for texts in batches]
    assert len(seen) == 1
    for texts, result in zip(batches, results, strict=True):
        assert result.dtype == np.int32
        np.testing.assert_array_equal(result, [plain_ngrams(book[text], n) for text in texts])


def test_bits_add_up_over_the_pieces_of_a_long_text():
    book, texts = signs(33), draw([0, 17_000, 16])
    result = encoders.token_ngrams(vsa.BSC(33), (1 - book) // 2, texts, 3)
    np.testing.assert_array_equal(result, [(1 - plain_ngrams(book[x], 3)) / 2 for x in texts])


def test_counts_and_long_codebooks_are_not_packed():
    space, book, texts = vsa.MAP(16), 7 * signs(16, 300), draw([9, 0, 4], 300)
    expected = [plain_ngrams(book[text], 3) for text in texts]
    lists = [text.tolist() for text in texts]
    np.testing.assert_array_equal(encoders.token_ngrams(space, book, lists), expected)
    np.testing.assert_array_equal(encoders.ngrams(space, [book[x] for x in texts]), expected)


@pytest.mark.parametrize("directed", [True, False])
def test_graphs_share_one_program(directed, compiles):
    nodes = signs(50)
    batches = [draw(sizes, row=(2,)) for sizes in ([0, 3, 20], [4, 4], [0], [9000, 1])]
    with compiles() as seen:
        results = [graphs.encode(vsa.MAP(50), nodes, x, directed=directed) for x in batches]
    assert len(seen) == 1
    for batch, result in zip(batches, results, strict=True):
        np.testing.assert_array_equal(result, [plain_graph(nodes, x, directed) for x in batch])


@pytest.mark.parametrize(
    ("encode", "plain"),
    [
        (sets.encode, lambda x: x.sum(0)),
        (sequences.encode, plain_sequence),
        (encoders.ngrams, functools.partial(plain_ngrams, n=3)),
    ],
    ids=["sets", "sequences", "ngrams"],
)
def test_vectors_share_one_program_also_in_pieces(encode, plain, compiles):
    book = signs(4100)
    batches = [[book[x] for x in draw(sizes)] for sizes in ([0, 1, 2, 30], [6, 6], [1100, 500, 40])]
    with compiles() as seen:
        results = [encode(vsa.MAP(4100), batch) for batch in batches]
    assert len(seen) == 1
    for batch, result in zip(batches, results, strict=True):
        np.testing.assert_array_equal(result, [plain(x) for x in batch])


def test_the_cores_share_the_blocks(monkeypatch):
    monkeypatch.setattr(_batching, "cores", lambda: 2)
    monkeypatch.setattr(_batching, "WORK_FOR_A_CORE", 1)
    book, texts = signs(70), draw([*range(30)] * 40 + [9000])
    result = encoders.token_ngrams(vsa.MAP(70), book, texts, 1)
    np.testing.assert_array_equal(result, [book[text].sum(0) for text in texts])
    with pytest.raises(InputError, match="from 0 to 6, not 7"):
        encoders.token_ngrams(vsa.MAP(70), book, [*texts, np.array([7])], 1)


@pytest.mark.parametrize("name", vsa.SPACES)
def test_every_space_agrees_with_one_example_at_a_time(name):
    space = vsa.SPACES[name](64)
    book = np.asarray(space.random(KEY, 7))
    tokens, edges = draw([4, 0, 4]), draw([4, 0, 4], row=(2,))
    items = [book[x] for x in tokens]
    for encode, examples in [
        (functools.partial(encoders.token_ngrams, space, book, n=2), tokens),
        (functools.partial(encoders.ngrams, space, n=2), items),
        (functools.partial(graphs.encode, space, book, directed=False), edges),
        (functools.partial(sequences.encode, space), items),
        (functools.partial(sets.encode, space), items),
    ]:
        together, alone = np.asarray(encode(examples)), np.stack([*map(encode, examples[::2])])
        assert together.dtype == alone.dtype
        # Residues that differ by the modulus are the same.
        together, alone = (np.asarray(space._linear(x)) for x in (together, alone))
        np.testing.assert_allclose(together[::2], alone, atol=1e-4)
        assert not together[1].any()


def test_lists_work_under_jit():
    space, book, texts = vsa.MAP(40), signs(40), draw([20, 0, 2, 7])
    expected = [plain_ngrams(book[text], 3) for text in texts]
    encode = functools.partial(encoders.token_ngrams, space)
    np.testing.assert_array_equal(jax.jit(lambda x: encode(x, texts))(book), expected)
    result = jax.jit(lambda x: encode(book, x))([*texts, np.array([0, 1, 7])])
    np.testing.assert_array_equal(result[:-1], expected)
    assert np.isnan(result[-1]).all()
    items = [book[text] for text in texts]
    result = jax.jit(functools.partial(sequences.encode, space))(items)
    np.testing.assert_array_equal(result, [plain_sequence(x) for x in items])


def test_a_gradient_reaches_the_codebook():
    def loss(book):
        return encoders.token_ngrams(vsa.MAPC(4), book, [[0, 1, 1], [], [1]], 1).sum()

    np.testing.assert_array_equal(jax.grad(loss)(jnp.ones((3, 4))), [[1] * 4, [3] * 4, [0] * 4])


def test_examples_may_differ_in_type():
    result = sets.encode(vsa.MAP(2), [[[1, -1]], [], np.array([[0.5, 2], [1, 1]])])
    assert result.tolist() == [[1, -1], [0, 0], [1.5, 3]]
    assert sets.encode(vsa.BSC(2), [[], []]).tolist() == [[0.5, 0.5]] * 2


def test_bad_examples_are_refused():
    space, book = vsa.MAP(4), signs(4)
    for call, message in [
        (lambda: encoders.token_ngrams(space, book, [[0, 1, 2], [-1]]), "from 0 to 6, not -1"),
        (lambda: encoders.token_ngrams(space, book, [[0], [2**32, 1]]), "not 4294967296"),
        (lambda: encoders.token_ngrams(space, book, [[0], [0.5, 1]]), r"tokens\[1\] must be whole"),
        (lambda: graphs.encode(space, book, [[(0, 1)], [(0, 1, 2)]]), r"edges\[1\] must have"),
        (lambda: sets.encode(space, [book, book[:, :3]]), r"members\[1\] must have shape"),
        (lambda: sequences.encode(space, [book[:2], book]), "too long"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
