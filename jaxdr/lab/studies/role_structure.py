"""Who is John's father? Units for an identity in a role can say; units for identities cannot."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxdr.core.names import choose
from jaxdr.lab.trials import Count, study
from jaxdr.networks import roles

ROLES = ("child", "father", "mother")
QUESTIONS = (
    "father",
    "child",
    "father's mother",
    "none known",
    "new family",
)


def _family(children: int) -> list[tuple[int, int, int]]:
    """A pedigree: person n has the father 2n and the mother 2n + 1, so most play two roles."""
    return [(n, 2 * n, 2 * n + 1) for n in range(1, children + 1)]


@study(methods=("layout",), axes={"right": ("question", "query")}, labels={"question": QUESTIONS})
def trial(
    key: PRNGKeyArray, layout: str = "separate", families: Count = 32, queries: Count = 8
) -> dict[str, Array]:
    """Store a pedigree, and ask about people whose grandparents are in it."""
    store_key, person_key, new_key, ask_key = jax.random.split(key, 4)
    chosen = choose("layout", layout, roles.LAYOUTS)
    net = roles.store(store_key, _family(max(families, 2)), roles=ROLES, layout=chosen)
    # The names are met in the order 1, 2, 3, ..., so person n has the place n - 1.
    person = jax.random.randint(person_key, (queries,), 1, max(families // 2, 1) + 1)
    founder = len(net.names) + 1 - person

    def asked(role: Array, people: Array, key: PRNGKeyArray) -> Array:
        """The people in every role of the completed structures, and 0 where none is found."""
        given = jnp.where(np.arange(3) == role, people[:, None] - 1, roles.EMPTY)
        answer = roles.ask(key, net, given)
        return (answer.fillers + 1) * answer.found[..., None]

    def in_turn(father: Array, question: tuple) -> tuple[Array, Array]:
        role, people, key = question
        answer = asked(role, jnp.where(people > 0, people, father), key)
        return answer[:, 1], answer

    # One loop, so one compiled search. The second question is about the first one's answer.
    people = jnp.stack([person, 0 * person, 2 * person, founder])
    questions = jnp.array([0, 0, 1, 0]), people, jax.random.split(ask_key, 4)
    own, fathers, as_father, unknown = jax.lax.scan(in_turn, 0 * person, questions)[1]
    new = jax.random.randint(new_key, (queries, 3), 0, len(net.names))
    forward, backward = net.encode(np.array([[0, 1, roles.EMPTY], [1, 0, roles.EMPTY]]))
    right = [
        own[:, 1] == 2 * person,
        as_father[:, 0] == person,
        fathers[:, 2] == 4 * person + 1,
        unknown[:, 1] == 0,
        (net.decode(net.encode(new)) == new).all(-1),
    ]
    return {
        "right": jnp.stack(right),
        "overlap_when_swapped": (forward & backward).sum() / forward.sum(),
    }
