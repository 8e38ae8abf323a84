"""The software and the devices that a run uses."""

import importlib.metadata
import os
import platform
import time
from pathlib import Path
from typing import Any

import jax
import jaxlib

import jaxdr
from jaxdr.core import InputError
from jaxdr.data.files import checksum
from jaxdr.data.formats import labels_beside
from jaxdr.lab.catalog import PACKAGE
from jaxdr.lab.trials import digest

FORMAT = 2
_LIBRARIES = ("numpy", "scipy", "optax", "flax", "scikit-learn", "pandas", "pillow", "matplotlib")
_JAX_SETTINGS = (
    "jax_enable_x64",
    "jax_default_prng_impl",
    "jax_threefry_partitionable",
    "jax_random_seed_offset",
    "jax_high_dynamic_range_gumbel",
    "jax_default_matmul_precision",
    "jax_disable_jit",
    "jax_disable_most_optimizations",
    "jax_optimization_level",
)
_HARMLESS_FLAGS = ("--xla_force_host_platform_device_count", "--xla_dump")


def describe() -> dict[str, Any]:
    """The contents of environment.json, which is for people to read."""
    return {
        "format": FORMAT,
        "jaxdr": importlib.metadata.version("jaxdr"),
        "jax": jax.__version__,
        "python": platform.python_version(),
        "backend": jax.default_backend(),
        "devices": [device.device_kind for device in jax.devices()],
        "x64": bool(jax.config.read("jax_enable_x64")),
    }


def conditions() -> dict[str, Any]:
    """What could change any study's numbers, under the words that a message uses for it."""
    flags = os.environ.get("XLA_FLAGS", "").split()
    return {
        "jaxdr's code": digest([checksum(path) for path in _sources()]),
        "the JAX version": jax.__version__,
        "the jaxlib version": jaxlib.__version__,
        "the backend": jax.default_backend(),
        "the kind of device": sorted({device.device_kind for device in jax.local_devices()}),
        "XLA_FLAGS": sorted(flag for flag in flags if not flag.startswith(_HARMLESS_FLAGS)),
        **{f"the setting {name}": str(jax.config.values.get(name)) for name in _JAX_SETTINGS},
        **{f"the {name} version": importlib.metadata.version(name) for name in _LIBRARIES},
    }


def runs_its_sources() -> bool:
    """Whether jaxdr's files are still the ones that this process imported."""
    return not any(jaxdr._IMPORTED < path.stat().st_mtime <= time.time() for path in _sources())


def contents(path: Path) -> list[Path]:
    """An input file with any labels beside it, or the files in an input folder."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    return (
        sorted(p for p in path.rglob("*") if p.is_file())
        if path.is_dir()
        else [path, *labels_beside(path)]
    )


def _sources() -> list[Path]:
    return sorted(PACKAGE.rglob("*.py"))
