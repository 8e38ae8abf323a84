"""Multiply-add-permute vectors whose bundles keep their counts."""

import dataclasses

from jaxtyping import PRNGKeyArray

from jaxdr.core import checks
from jaxdr.vsa.map import MAP
from jaxdr.vsa.space import Vectors
from jaxdr.vsa.sums import product, widen


@dataclasses.dataclass(frozen=True)
class MAPI(MAP):
    """Integer MAP. Atomic vectors are those of MAP, but `normalize` takes no majority.

    A product has a type that is wide enough for any values: int16 for two atomic vectors, and a
    float for a bundle.

    Attributes:
        limit: `normalize` clips counts to this size, as a counter of few bits would.

    Example:
        >>> MAPI(4, limit=3).normalize([5, -1, 0, -9]).tolist()
        [3, -1, 0, -3]

    References:
        Schlegel, Neubert and Protzel (2022), A comparison of vector symbolic architectures.
    """

    limit: int = checks.MAX_COUNT

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "limit", checks.count("limit", self.limit))

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        return product(a, b)

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        return (
            widen(x) if self.limit == checks.MAX_COUNT else widen(x).clip(-self.limit, self.limit)
        )
