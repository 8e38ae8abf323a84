"""Write reproductions.md, gallery.md and the gallery's images from what `make reproduce` left."""

import io
import sys
from pathlib import Path

import pandas as pd
from PIL import Image

from jaxdr import lab, plot
from jaxdr.lab import config as configs
from jaxdr.lab import figures, folder, reports
from jaxdr.lab.claims import INTERVALS

DOCS = Path(__file__).parent
DOTS_PER_INCH = 100
REPRODUCTIONS = """# Reproductions

`make reproduce` runs all {experiments} experiments and writes this table to `runs/index.html`, with
a link to each report. `make reproductions` copies it here. These results are from JAX {jax} on
the {backend} backend.

Of {claims} claims, **{yes} hold and {no} do not**. Brackets are 95% intervals; an exact value or an
extreme has none. Where a claim covers several cells, the one that is furthest off is shown. A claim
is judged on the measured value, so one whose interval crosses its bound could go either way on
another seed.

## Claims that do not hold

{refuted}
"""
GALLERY = """# Gallery

The first figure of each experiment. `jaxdr run NAME` makes it and the others, and
[Reproductions](reproductions.md) has the numbers.
"""


def table(claims: pd.DataFrame, columns: list[str]) -> str:
    """Claims as a Markdown table."""
    shown = reports.readable(claims, INTERVALS)
    shown["expected"] += [f" ± {width}" if width else "" for width in shown["tolerance"]]
    rows = [columns, ["---"] * len(columns), *shown[columns].to_numpy()]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in rows)


def picture(name: str, where: Path, config: configs.Config) -> str:
    """Save a run's first figure, and return its caption."""
    with plot.style():
        caption, figure = next(figures.draw(config, {name: lab.load(where)}))
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=DOTS_PER_INCH)
    image = Image.open(buffer).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    image.save(DOCS / "gallery" / f"{name}.png", optimize=True)
    return caption


def main(runs: Path) -> None:
    """Write both pages."""
    claims = pd.read_csv(runs / "claims.csv")
    if missing := set(lab.experiments()) - set(claims["experiment"]):
        sys.exit(f"{runs} lacks {', '.join(sorted(missing))}: run make reproduce first")
    recorded = folder.read_environment(runs / claims["folder"][0])
    refuted = claims.query("holds == 'no'")
    results = [
        REPRODUCTIONS.format(
            experiments=claims["experiment"].nunique(),
            jax=recorded["jax"],
            backend=recorded["backend"].upper(),
            claims=len(claims),
            yes=(claims["holds"] == "yes").sum(),
            no=len(refuted),
            refuted=table(refuted, ["experiment", "claim", "expected", "measured", "note"]),
        )
    ]
    gallery = [GALLERY]
    (DOCS / "gallery").mkdir(exist_ok=True)
    for (name, place), own in claims.groupby(["experiment", "folder"]):
        config = configs.read(runs / place / folder.CONFIG)
        heading = f"## {name}\n\n{config.title}."
        results.append(
            f"{heading}\n\n{table(own, ['claim', 'source', 'expected', 'measured', 'holds'])}\n"
        )
        caption = picture(name, runs / place, config)
        gallery.append(f"{heading} {caption}\n\n![{config.title}](gallery/{name}.png)\n")
    (DOCS / "reproductions.md").write_text("\n".join(results), encoding="utf-8")
    (DOCS / "gallery.md").write_text("\n".join(gallery), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
