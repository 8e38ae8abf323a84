import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxdr
from jaxdr import InputError, memory, pytree, resonator, static, vsa, with_settings
from jaxdr.core.pytrees import bounded, traceable
from jaxdr.networks import raam


def test_classes_with_the_same_fields_never_share_a_program():
    body = {"__annotations__": {"x": float, "name": str}}
    a, b = (pytree(type(n, (), body | {"name": static()}))(1.0, "n") for n in "AB")
    assert jax.tree.structure(a) != jax.tree.structure(b)
    assert jax.tree.map(lambda x: 2 * x, a) == type(a)(2.0, "n") != a


def test_no_class_is_registered_the_unsafe_way():
    sources = Path(jaxdr.__file__).parent.rglob("*.py")
    using = [path.name for path in sources if b"register_dataclass" in path.read_bytes()]
    assert using == ["pytrees.py"]


def test_fields_are_checked_when_an_object_is_made_and_not_when_jax_rebuilds_it():
    @pytree
    class Rule:
        rate: float = bounded(0.5, 0, 1)
        epochs: int = static(default=3, least=1)

    with pytest.raises(InputError, match="rate must be from 0 to 1, not 2"):
        Rule(2)
    with pytest.raises(InputError, match="epochs must be a whole number"):
        Rule(epochs=2.5)
    assert jax.vmap(lambda rule: rule.rate * rule.epochs, (jax.tree.map(lambda _: 0, Rule()),))(
        Rule(jnp.array([0.25, 1]))
    ).tolist() == [0.75, 3]
    assert jax.grad(lambda rule: -4 * rule.rate)(Rule()).rate == -4


def test_spaces_methods_learners_vocabularies_and_models_are_arguments_of_jit(key):
    rows = np.random.default_rng(0).choice([-1, 1], (6, 512))
    words = vsa.Vocabulary(vsa.MAP(512), [*"abcdef"], rows)

    @jax.jit
    def use(space, method, learner, words, net):
        query = space.bind(words["b"], words["f"])
        books = [words.vectors[:3], words.vectors[3:]]
        model = vsa.classify.fit(key, space, words, np.arange(6), 6, learner=learner)
        return (
            resonator.factorize(key, space, books, query, method=method).indices,
            vsa.classify.predict(model, words["e"]),
            vsa.cleanup(space, words, net.recall(key, words["c"].at[:50].set(0)).state).index,
        )

    given = (
        resonator.Stochastic(),
        vsa.learners.Pruned(keep=0.5),
        words,
        memory.hopfield.store(words),
    )
    assert [x.tolist() for x in use(words.space, *given)] == [[1, 2], 4, 2]


@pytest.mark.parametrize(
    "variant",
    [
        *resonator.METHODS.values(),
        *vsa.learners.LEARNERS.values(),
        *(s(64) for s in vsa.SPACES.values()),
    ],
    ids=lambda variant: type(variant).__name__,
)
def test_a_variant_survives_flattening(variant):
    again = jax.tree.map(lambda x: x, variant)
    assert (again, hash(again)) == (variant, hash(variant))


def test_a_functions_floats_are_traced_and_its_counts_are_not(compiles):
    def power(x, scale=1.0, times=1):
        return scale * jnp.linalg.matrix_power(x, times)

    call, x = jax.jit(lambda f, x: f(x)), np.float32([[2]])
    assert call(traceable("f", functools.partial(power, scale=3.0, times=2)), x) == 12
    with compiles() as seen:
        result = call(with_settings(power, times=2, scale=5.0), x)
    assert (result.item(), seen) == (20, [])


def test_settings_reach_inner_learners_and_wrong_ones_are_named():
    pruned = with_settings(vsa.learners.Pruned(), penalty=2.0, keep=0.5)
    assert pruned == vsa.learners.Pruned(vsa.learners.Ridge(2.0), 0.5)
    with pytest.raises(InputError, match="did you mean 'penalty'"):
        with_settings(pruned, penality=1.0)
    with pytest.raises(InputError, match="groups cannot be traced"):
        jax.jit(lambda n: with_settings(resonator.SelfInhibition(), groups=n))(4)


def test_a_table_takes_a_value_or_its_name_and_nothing_else():
    assert raam.RULES.resolve("Moving_Target") is raam.RULES.resolve(raam.MOVING_TARGET)
    with pytest.raises(InputError, match=r"Classic\(\), not its class"):
        resonator.METHODS.resolve(resonator.Classic)
    with pytest.raises(InputError, match="unknown method 3"):
        resonator.METHODS.resolve(3)
