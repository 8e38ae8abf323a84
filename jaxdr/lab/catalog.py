"""The experiments that ship with jaxdr. Importing this module loads no JAX."""

from pathlib import Path

from jaxdr.core.names import choose

PACKAGE = Path(__file__).resolve().parent.parent


def experiments() -> dict[str, Path]:
    """The TOML file of each experiment, by name."""
    # A wheel has them inside the package, a checkout beside it.
    inside = PACKAGE / "experiments"
    folder = inside if inside.is_dir() else PACKAGE.parent / "experiments"
    return dict(sorted((path.stem, path) for path in folder.glob("*.toml")))


def locate(experiment: str | Path) -> Path:
    """The config that a name or a path stands for."""
    path = Path(experiment)
    if path.suffix.lower() == ".toml" or len(path.parts) > 1:
        return path
    return choose("experiment", str(experiment), experiments())
