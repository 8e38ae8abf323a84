import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxdr import Status, vsa
from jaxdr.core.errors import InputError
from jaxdr.resonator import arguments, trees
from jaxdr.vsa.trees import encode


def forest(key, space, depth, leaves, count, arity=2):
    """Branches, 100 symbols, trees as dicts, and their vectors."""
    branches, items = jnp.split(space.random(key, arity + 100), [arity])
    rng = np.random.default_rng(0)
    shapes = (trees.random_paths(k, depth, leaves, arity) for k in jax.random.split(key, count))
    truth = [{path: int(rng.integers(100)) for path in paths} for paths in shapes]
    vectors = [encode(space, branches, [*t], items[np.array([*t.values()])]) for t in truth]
    return branches, items, truth, jnp.stack(vectors).astype(jnp.result_type(items, "float32"))


@pytest.mark.optimized
def test_trees_of_unknown_shape_decode_whole_raw_or_normalized(key):
    space = vsa.MAP(4096)
    branches, items, truth, vectors = forest(key, space, 6, 16, 8)
    for given in vectors, space.normalize(vectors, jax.random.key(1)):
        result = trees.decode(key, space, branches, items, tree=given, depth=6)
        assert [result.as_dict(i) for i in range(8)] == truth
        assert (result.status == Status.CONVERGED).all()
    with pytest.raises(InputError, match="index for each axis"):
        result.as_dict()

    same = encode(space, branches, [*truth[0]], items[np.full(16, 3)])
    given = vectors.at[0].set(same).at[1].set(items[9]).at[2].set(jnp.nan)
    given = given.at[3].set(space.random(jax.random.key(5)))
    result = trees.decode(key, space, branches, items, tree=given, depth=6)
    assert [result.as_dict(i) for i in range(4)] == [dict.fromkeys(truth[0], 3), {(): 9}, {}, {}]


@pytest.mark.optimized
def test_a_tree_with_more_paths_than_can_be_read(key):
    space = vsa.MAP(8192)
    branches, items, (truth,), vectors = forest(key, space, 15, 16, 1)
    assert trees.decode(key, space, branches, items, tree=vectors[0], depth=15).as_dict() == truth


@pytest.mark.parametrize(("name", "levels"), [("map", 1), ("bsc", None), ("fhrr", 2), ("hrr", 2)])
def test_each_leaf_is_located_and_an_absent_one_is_not(key, name, levels):
    space = vsa.space_named(name, 2048)
    branches, items = jnp.split(space.random(key, 3 + 8), [3])
    paths = trees.random_paths(key, 3, 7, arity=3)
    tree = encode(space, branches, paths, items[:7])
    place = trees.find(key, space, tree, branches, items, 4, levels=levels)
    assert place.found.tolist() == [True] * 7 + [False]
    assert place.path[:7].tolist() == [[*path] + [-1] * (4 - len(path)) for path in paths]


@pytest.mark.parametrize(
    ("depth", "leaves", "arity"), [(6, 16, 2), (3, 8, 2), (5, 6, 2), (2, 7, 3)]
)
def test_random_trees_are_full_and_of_the_exact_depth(key, depth, leaves, arity):
    for each in jax.random.split(key, 20):
        paths = trees.random_paths(each, depth, leaves, arity)
        assert (len(set(paths)), max(map(len, paths))) == (leaves, depth)
        assert sum(arity ** (depth - len(path)) for path in paths) == arity**depth


def test_what_cannot_be_decoded_is_refused(key):
    space = vsa.MAP(64)
    a, b, *_ = items = space.random(key, 4)
    with pytest.raises(InputError, match="from 7 to 64 leaves"):
        trees.random_paths(key, 6, 3)
    with pytest.raises(InputError, match="change levels"):
        trees.find(key, space, a, items[:2], b, 40, levels=40)
    with pytest.raises(InputError, match="depth"):
        trees.decode(key, space, items[:2], items, tree=a, depth=0)
    with pytest.raises(InputError, match="VTB"):
        trees.find(key, vsa.VTB(64), a, items[:2], b, 2)


@pytest.mark.parametrize("share", [0.5, 0.7])
def test_paths_are_of_the_kind_of_their_branches(share):
    space = vsa.MAP(2000)
    for branches in np.where(np.random.default_rng(0).random((40, 2, 2000)) < share, 1, -1):
        books, _ = trees.codebooks(space, branches, 6)
        doubt = arguments.prepare(space, books, 1e-6)[1].doubt
        assert bool(doubt) == (share != 0.5)
