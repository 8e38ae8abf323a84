"""The one question that is asked of the backend."""

import jax


def on_cpu() -> bool:
    """Whether programs run on the CPU."""
    return jax.default_backend() == "cpu"
