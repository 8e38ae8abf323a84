import jax
import numpy as np
import pytest

from jaxdr import vsa
from jaxdr.core.errors import InputError
from jaxdr.vsa import automata, cancellation, graphs, records, sequences, sets, trees

rng = np.random.default_rng(0)
MAP = vsa.MAP(512)
ITEMS = np.asarray(MAP.random(jax.random.key(0), 40))


def test_records_decode_in_every_space(space, key):
    @jax.jit
    def decoded():
        keys, values = space.random(key, (2, 16))
        record = records.encode(space, keys[:12], values[:3:-1])
        return records.decode(space, keys, values, record=record)

    match = decoded()
    assert match.index[:12].tolist() == list(range(15, 3, -1))
    assert match.found.tolist() == [True] * 12 + [False] * 4


def test_cancellation_reads_what_plain_readout_cannot():
    texts = rng.integers(16, size=(4, 160))  # 1.25 bits for each dimension.
    bundles = np.array(sequences.encode(MAP, ITEMS[texts]), np.float32)
    bundles[2], bundles[3, 0] = 0, np.nan
    match = sequences.decode(MAP, ITEMS[:16], sequence=bundles, length=160)
    np.testing.assert_array_equal(match.index[:2], texts[:2])
    assert match.found.sum(1).tolist() == [160, 160, 0, 0]
    plain = sequences.decode(MAP, ITEMS[:16], sequence=bundles, length=160, max_steps=0)
    shifted = np.array([np.roll(bundles[0], -i) for i in range(160)])
    np.testing.assert_array_equal(plain.index[0], (shifted @ ITEMS[:16].T).argmax(1))
    assert (plain.index[0] == texts[0]).mean() < 0.7


def test_scaled_normalized_overfull_and_foreign_bundles():
    text = rng.integers(16, size=400)
    short = np.asarray(sequences.encode(MAP, ITEMS[text[:7]]))
    overfull = sequences.encode(MAP, ITEMS[text])
    bundles = np.float32([short * 1000, MAP.normalize(short), overfull, ITEMS[-1]])
    match = jax.device_get(sequences.decode(MAP, ITEMS[:16], sequence=bundles, length=160))
    np.testing.assert_array_equal(match.index[:2, :7], [text[:7]] * 2)
    assert match.found[:2, :7].all()
    assert not match.found[:2, 7:].any()
    assert not (match.found[2] & (match.index[2] != text[:160])).any()
    assert not match.found[3].any()


@pytest.mark.parametrize("space", [vsa.MAP(20), vsa.SparseBlocks(20, 4)], ids=repr)
def test_a_sequence_is_the_sum_of_rotated_items(space):
    items = rng.integers(9, size=(2, 5, 20))
    rotated = sum(np.roll(items[:, i], i * space.block, -1) for i in range(5))
    np.testing.assert_array_equal(sequences.encode(space, items), rotated)


def test_stacks_and_edits():
    a, b, c = ITEMS[:3]
    stack = MAP.zero()
    for item in (c, b, a):
        stack = sequences.push(MAP, stack, item)
    np.testing.assert_array_equal(stack, a + np.roll(b, 1) + np.roll(c, 2))
    np.testing.assert_array_equal(sequences.query(MAP, stack, 2), np.roll(stack, -2))
    changed = sequences.replace(MAP, stack, 1, b, c)
    np.testing.assert_array_equal(changed, a + np.roll(c, 1) + np.roll(c, 2))
    np.testing.assert_array_equal(records.replace(MAP, a * b, a, b, c), a * c)
    popped = []
    for _ in range(4):
        top, stack = sequences.pop(MAP, ITEMS, stack=stack)
        popped.append(int(top.index) if top.found else None)
    assert popped == [0, 1, 2, None]


def test_sets_tell_members_from_strangers():
    members = rng.random((3, 40)) < np.array([[0], [0.1], [0.7]])
    bundles = MAP.bundle(ITEMS, members)
    np.testing.assert_array_equal(sets.decode(MAP, ITEMS, bundle=bundles).found, members)
    np.testing.assert_array_equal(sets.query(MAP, bundles, ITEMS).found[:2], members[:2])


@pytest.mark.parametrize("name", ["hrr", "ghrr"])
def test_trees_graphs_and_automata(name, key):
    space = vsa.space_named(name, 1024)
    leaves = {(0,): 0, (1, 0, 1): 1, (1, 1, 0): 2, (1, 1, 1): 0}
    edges = np.array([(0, 1), (1, 0), (1, 2), (3, 3), (4, 2)])
    table = np.array([(0, 0, 1), (0, 1, 0), (1, 0, 2), (2, 1, 0)])

    @jax.jit
    def read():
        drawn = space.random(key, 7)
        two, five = drawn[:2], drawn[2:]
        tree = trees.encode(space, two, [*leaves], five[np.array([*leaves.values()])])
        graph, machine = graphs.encode(space, five, edges), automata.encode(space, five, two, table)
        noisy = [
            trees.query(space, tree, two, (1, 1, 0)),
            graphs.successors(space, graph, five[1]),
            graphs.predecessors(space, graph, five[2]),
        ]
        return (
            trees.decode(space, two, five, tree=tree, depth=3),
            graphs.decode(space, five, graph=graph).found,
            sets.query(space, jax.numpy.stack(noisy), five).found,
            automata.run(space, machine, five, two, 0, np.array([1, 0, 0, 0, 1])),
        )

    tree, adjacency, neighbours, states = read()
    assert tree.as_dict() == leaves
    np.testing.assert_array_equal(np.argwhere(adjacency), edges)
    assert [np.flatnonzero(row).tolist() for row in neighbours] == [[2], [0, 2], [1, 4]]
    assert states.index[:3].tolist() == [0, 1, 2]
    assert states.found.tolist() == [True, True, True, False, False]


def test_an_automaton_gives_its_table_back_and_undirected_edges_go_both_ways():
    states, symbols, table = ITEMS[:20], ITEMS[20:24], rng.integers(20, size=(20, 4))
    rows = [(*place, table[place]) for place in np.ndindex(20, 4)][1:]
    match = automata.decode(
        MAP, states, symbols, automaton=automata.encode(MAP, states, symbols, rows)
    )
    np.testing.assert_array_equal(np.ravel(match.index)[1:], table.ravel()[1:])
    assert np.ravel(match.found).tolist() == [False] + [True] * 79
    both = graphs.encode(MAP, states, [(0, 1), (2, 2)], directed=False)
    np.testing.assert_array_equal(both, graphs.encode(MAP, states, [(0, 1), (1, 0), (2, 2)]))
    assert graphs.query(MAP, both, states[1], states[:3]).found.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sequences.encode(vsa.SparseBlocks(16), np.ones((5, 16))), "repeats after 4"),
        (lambda: sequences.query(MAP, ITEMS[0], 512), "from 0 to 511"),
        (lambda: graphs.encode(MAP, ITEMS, [(0, 40)]), "column 1 of edges"),
        (lambda: automata.encode(MAP, ITEMS, ITEMS[:2], [(0, 2, 0)]), "column 1"),
        (lambda: trees.encode(MAP, ITEMS[:2], [(0, 2)], ITEMS[:1]), "from 0 to 1"),
        (lambda: trees.encode(MAP, ITEMS[:2], [(0,)], ITEMS[:2]), "1 paths but 2 leaves"),
        (lambda: trees.decode(MAP, ITEMS[:2], ITEMS, tree=ITEMS[0], depth=40), "more than"),
        (lambda: records.encode(MAP, ITEMS[:2], ITEMS[:3]), "do not broadcast"),
        (lambda: sets.decode(MAP, ITEMS[:0], bundle=ITEMS[0]), "empty"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_slip_of_the_plain_readout_is_mended_without_message_passing(monkeypatch):
    texts = np.random.default_rng(1).integers(16, size=(12, 22))
    bundles = sequences.encode(MAP, ITEMS[texts])
    plain = sequences.decode(MAP, ITEMS[:16], sequence=bundles, length=22, max_steps=0)
    assert (plain.index != texts).any() or (plain.similarity < 0.5 * 22**-0.5).any()
    monkeypatch.delattr(cancellation, "_cancel")
    match = sequences.decode(MAP, ITEMS[:16], sequence=bundles, length=22)
    np.testing.assert_array_equal(match.index, texts)
    assert match.found.all()


@pytest.mark.parametrize("space", [vsa.BSC(64), vsa.HRR(64)], ids=str)
def test_a_graph_is_the_bundle_of_its_edges(space, key):
    nodes, edges = np.asarray(space.random(key, 3)), np.array([(0, 1), (2, 2), (1, 0)])
    sources, targets = nodes[edges.T]
    wanted = space.bundle(graphs.edge(space, sources, targets))
    both = graphs.encode(space, nodes, edges[:2], directed=False)
    np.testing.assert_allclose(both, wanted, atol=1e-6)
    np.testing.assert_array_equal(graphs.encode(space, nodes, []), space.zero())
