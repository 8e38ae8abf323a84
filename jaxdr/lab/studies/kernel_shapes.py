"""The similarity of fractional powers against their distance, beside the kernel asked for."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxdr import vsa
from jaxdr.core.names import choose
from jaxdr.lab.trials import SIZE, Count, study

DISTANCES = np.arange(-50, 51) / 5
PERIOD = 8.0


def _profile(kernel: str, periodic: bool) -> dict[str, Array]:
    shape, distances = choose("kernel", kernel, vsa.encoders.KERNELS), jnp.asarray(DISTANCES)
    return {
        "profile": shape.periodic_profile(distances, PERIOD)
        if periodic
        else shape.profile(distances)
    }


@study(
    gaussian=("similarity",),
    ranges=dict.fromkeys(["decoding_error", "kernel_error"], SIZE),
    axes={"similarity": ("distance",), "profile": ("distance",)},
    labels={"distance": DISTANCES},
    theory=_profile,
)
def trial(
    key: PRNGKeyArray,
    dim: Count,
    kernel: str = "gaussian",
    periodic: bool = False,
    space: str = "fhrr",
    strangers: Count = 3,
) -> dict[str, Array]:
    """Compare a random point with its neighbours, and decode it from among unrelated vectors."""
    encoder_key, point_key, noise_key = jax.random.split(key, 3)
    algebra = vsa.space_named(space, dim)
    encoder = vsa.encoders.fractional_power(
        encoder_key, algebra, kernel=kernel, period=PERIOD if periodic else None
    )
    point = jax.random.uniform(point_key, minval=-3, maxval=3)
    vectors = encoder.encode(point + DISTANCES)
    own = vectors[len(DISTANCES) // 2]
    similarity = algebra.similarity(own, vectors)
    noisy = algebra.add(own, algebra.bundle(algebra.random(noise_key, strangers)))
    decoded = encoder.decode(noisy, -3.5, 3.5, steps=32)
    return {
        "similarity": similarity,
        "kernel_error": jnp.abs(similarity - _profile(kernel, periodic)["profile"]).max(),
        "decoding_error": jnp.abs(decoded.value - point),
    }
