"""Structures in which constituents play roles, such as a child, a father and a mother.

Each name has one sparse identity pattern. A layout says which units carry it in each role, so an
active unit stands for a part of an identity and a role together. Whole structures are the items of
an `inference.Landscape`, which completes one from some of its constituents.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, Int8, PRNGKeyArray

from jaxdr.core import ArrayLike, InputError, checks, dot, pytree, static
from jaxdr.core.names import distinct
from jaxdr.core.printing import Tabular, column
from jaxdr.core.variants import Variants
from jaxdr.memory import states
from jaxdr.networks import naming
from jaxdr.networks.inference import landscapes
from jaxdr.networks.inference.landscapes import Found, Landscape, Search
from jaxdr.networks.inference.recalling import THOROUGH

_SIZE = 128
_ACTIVE = 8
EMPTY = -1

_Layout = Callable[[PRNGKeyArray, int], Int[Array, "roles size"]]


def separate(key: PRNGKeyArray, roles: int) -> Array:
    """A group of units for each role."""
    return jnp.arange(roles * _SIZE).reshape(roles, _SIZE)


def superposed(key: PRNGKeyArray, roles: int) -> Array:
    """One group, over which each role scatters an identity in its own way."""
    units = jnp.tile(jnp.arange(roles * _SIZE), (roles, 1))
    return jax.random.permutation(key, units, 1, independent=True)[:, :_SIZE]


def shared(key: PRNGKeyArray, roles: int) -> Array:
    """The same units whatever the role. This holds who takes part, but not as what."""
    return jnp.tile(jnp.arange(_SIZE), (roles, 1))


LAYOUTS = Variants[_Layout](
    "layout", {"separate": separate, "superposed": superposed, "shared": shared}
)


@pytree
class Structures(Tabular):
    """Structures, each as the name in each role.

    Attributes:
        fillers: Places in `names`, and `EMPTY` for a role that nobody plays.
        found: Whether the structure is a stored one, with every constituent that was given.
    """

    fillers: Int[Array, "... roles"]
    found: Bool[Array, "..."]
    roles: tuple[str, ...] = static()
    names: tuple[str, ...] = static()

    def __getitem__(self, role: str) -> Any:
        """The name in a role, or None if it is empty or not `found`. For a batch, a list."""
        (place,) = naming.places("role", [role], self.roles)
        fillers = np.where(self.found, np.asarray(self.fillers)[..., place], EMPTY)
        return np.array([*self.names, None], object)[fillers[None].astype(int)].tolist()[0]

    def table(self) -> dict[str, list]:
        fillers, names = np.asarray(self.fillers), (*self.names, "")
        columns = {role: column(fillers[..., i], names) for i, role in enumerate(self.roles)}
        return columns | {"(found)": column(self.found)}


@pytree
class Roles(Tabular):
    """A memory of structures. Made by `store`.

    Attributes:
        landscape: Its visible units are the role-specific ones.
        identities: The pattern of each name, whatever its role.
        places: For each role, the unit that carries each element of an identity.
    """

    landscape: Landscape
    identities: Int8[Array, "names size"]
    places: Int[Array, "roles size"]
    roles: tuple[str, ...] = static()
    names: tuple[str, ...] = static()

    def encode(self, structures: Any) -> Int8[Array, "... units"]:
        """The visible pattern of a structure or a list of them, stored or not."""
        return _encode(self.identities, self.places, self.read(structures))

    def decode(self, state: ArrayLike) -> Int[Array, "... roles"]:
        """The name whose pattern is wholly present in each role, as in `Structures.fillers`."""
        state = checks.vectors("state", state, self.landscape.visible)
        return _decode(self.identities, self.places, state, np.full(len(self.roles), EMPTY))

    def read(self, structures: Any) -> Any:
        """Dicts from roles to names as `Structures.fillers`. Such an array is left as it is."""
        if isinstance(structures, Mapping):
            return _fillers([structures], self.roles, self.names)[0]
        if not hasattr(structures, "dtype"):
            return _fillers(_records(structures), self.roles, self.names)
        fillers = checks.vectors("structures", structures, len(self.roles))
        if fillers.dtype.kind != "i":
            raise InputError(f"structures must hold places in net.names, not {fillers.dtype}")
        checks.within("structures", fillers, EMPTY, len(self.names) - 1)
        return fillers

    def table(self) -> dict[str, list]:
        shape = len(self.roles), len(self.names), self.landscape.patterns.shape[-2]
        units = self.landscape.visible, self.landscape.hidden
        titles = "roles", "names", "structures", "role-specific units", "hidden units"
        return {title: [value] for title, value in zip(titles, shape + units, strict=True)}


def store(
    key: PRNGKeyArray,
    structures: Any,
    *,
    roles: Sequence[str] | None = None,
    layout: _Layout | str = separate,
    hidden: int | None = None,
) -> Roles:
    """Make each structure a stable pattern over role-specific units.

    Args:
        key: Draws the patterns.
        structures: Dicts from roles to names, which need not all have the same roles. With
            `roles`, tuples or the rows of an array.
        roles: The role of each place in a tuple.
        layout: `separate`, `superposed` or `shared`.
        hidden: Units that stand for whole structures, as in `inference.store`.
    """
    layout = LAYOUTS.resolve(layout)
    records = _records(structures, None if roles is None else distinct("roles", roles))
    played = tuple(dict.fromkeys(str(role) for record in records for role in record))
    named = (name for record in records for name in record.values() if not naming.is_missing(name))
    names = tuple(dict.fromkeys(map(str, named)))
    fillers = np.unique(_fillers(records, played, names), axis=0)
    code_key, *drawn = _draw(checks.key(key), len(names), len(played), layout)
    landscape = landscapes.store(code_key, _encode(*drawn, fillers), hidden)
    return Roles(landscape, drawn[0], drawn[1], played, names)


def ask(key: PRNGKeyArray, net: Roles, given: Any, *, search: Search = THOROUGH) -> Structures:
    """Complete a structure from a dict of some of its constituents, or a list of such dicts.

    Where several structures fit, the key decides. Where none does, `found` is false.

    Example:
        >>> from jaxdr.data import knowledge
        >>> ask(key, store(key, knowledge.FAMILY), {"child": "John"})["father"]
        'Henry II'
    """
    fillers = _check_network(net).read(given)
    description = _encode(net.identities, net.places, fillers)
    found = landscapes.search(key, net.landscape, description, search)
    completed, stored = _answer(net.identities, net.places, found, fillers)
    return Structures(completed, stored, net.roles, net.names)


def follow(
    key: PRNGKeyArray,
    net: Roles,
    name: str,
    path: Sequence[tuple[str, str]],
    *,
    search: Search = THOROUGH,
) -> Structures:
    """Ask again and again, each time moving the last answer into another role.

    Args:
        key: Draws the noise.
        net: The network.
        name: Where to start.
        path: For each step, the role to put the name in and the role to read. John's father's
            mother is `[("child", "father"), ("child", "mother")]`.
        search: The settings of the annealing.

    Returns:
        A structure for each step. After a step that is not `found`, no later one is.
    """
    if not path or any(isinstance(step, str) or len(step) != 2 for step in path):
        raise InputError(f"path must list pairs of roles, such as ('child', 'father'): {path!r}")
    (filler,) = naming.places("name", [name], _check_network(net).names)
    steps = []
    for own, step in zip(jax.random.split(checks.key(key), len(path)), path, strict=True):
        source, wanted = naming.places("role", step, net.roles)
        given = jnp.where(np.arange(len(net.roles)) == source, filler, EMPTY)
        steps.append(ask(own, net, given, search=search))
        filler = jnp.where(steps[-1].found, steps[-1].fillers[wanted], EMPTY)
    return jax.tree.map(lambda *rows: jnp.stack(rows), *steps)


def _check_network(net: Any) -> Roles:
    return checks.made("net", net, Roles, "roles.store", lambda x: x.landscape.mean)


def _records(structures: Any, roles: Sequence[str] | None = None) -> list[Mapping]:
    if isinstance(structures, str | Mapping) or not np.iterable(structures):
        raise InputError(f"structures must be a list of dicts, not {structures!r}")
    records = []
    for row in structures:
        if isinstance(row, Mapping):
            records.append(row)
        elif roles is None or isinstance(row, str) or np.shape(row) != (len(roles),):
            raise InputError(f"{row!r} must be a dict from roles to names, or match roles={roles}")
        else:
            records.append(dict(zip(roles, row, strict=True)))
    if not records:
        raise InputError("give at least one structure")
    return records


def _fillers(records: Sequence[Mapping], roles: Sequence[str], names: Sequence[str]) -> np.ndarray:
    cells = []
    for row, record in enumerate(records):
        filled = [(row, role, n) for role, n in record.items() if not naming.is_missing(n)]
        if not filled or any(isinstance(n, list | tuple | set | dict) for _, _, n in filled):
            raise InputError(f"a structure has one name in each of one or more roles: {record!r}")
        cells += filled
    rows, played, named = zip(*cells, strict=True)
    fillers = np.full((len(records), len(roles)), EMPTY, np.int32)
    fillers[rows, naming.places("role", played, roles)] = naming.places("name", named, names)
    return fillers


@jax.jit(static_argnums=(1, 2, 3))
def _draw(key: PRNGKeyArray, names: int, roles: int, layout: _Layout) -> tuple[Array, Array, Array]:
    code_key, identity_key, layout_key = jax.random.split(key, 3)
    identities = states.random_patterns(identity_key, names, _SIZE, active=_ACTIVE, binary=True)
    return code_key, identities, layout(layout_key, roles)


@jax.jit
def _encode(identities: Array, places: Array, fillers: Array) -> Array:
    patterns = jnp.where(fillers[..., None] == EMPTY, 0, identities[fillers])
    return jnp.zeros((*fillers.shape[:-1], places.size), jnp.int8).at[..., places].max(patterns)


@jax.jit
def _decode(identities: Array, places: Array, state: Array, given: Array) -> Array:
    present = dot(state[..., places], identities.T) == _ACTIVE
    # Where a role holds several names, a given one keeps its own role and leaves the others free.
    here = given[..., None] == jnp.arange(len(identities))
    # Among the rest the random patterns decide, and not the order in which names were met.
    luck = dot(identities, jnp.arange(_SIZE)) / (_SIZE * _ACTIVE)
    choice = present * (2 + 2 * here - here.any(-2, keepdims=True) + luck)
    return jnp.where(present.any(-1), choice.argmax(-1), EMPTY)


@jax.jit
def _answer(identities: Array, places: Array, found: Found, given: Array) -> tuple[Array, Array]:
    fillers, asked = _decode(identities, places, found.state, given), given != EMPTY
    return fillers, found.genuine & asked.any(-1) & ((fillers == given) | ~asked).all(-1)
