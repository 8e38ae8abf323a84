"""Run every benchmark, or those named: `python -m benchmarks factorize`."""

import importlib
import pkgutil
import platform
import re
import sys
from pathlib import Path

import jax

from jaxdr._batching import cores
from jaxdr.core.names import choose

modules = {
    module.name.removeprefix("bench_"): f"benchmarks.{module.name}"
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name.startswith("bench_")
}
info = Path("/proc/cpuinfo")
model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
print(
    f"{model[1] if model else platform.processor()}, {cores()} cores; JAX {jax.__version__} on "
    f"{jax.default_backend()}; Python {platform.python_version()}"
)
for name in sys.argv[1:] or modules:
    print(f"\n## {name}\n", flush=True)
    importlib.import_module(choose("benchmark", name, modules)).main()
