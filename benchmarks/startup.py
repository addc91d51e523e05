"""Time first and warm calls on the 700-cell example: ``uv run python benchmarks/startup.py``."""

import json
import tempfile
from pathlib import Path

import anndata as ad
from harness import time_calls

import sclabel as sl
from sclabel._classifiers.registry import CLASSIFIERS
from sclabel._scorers.registry import SCORERS

CALLS = {
    **{f"`transfer`, {name}": f"sl.tl.transfer(cells, cells, 'cell_type', method={name!r})" for name in CLASSIFIERS},
    **{f"`annotate` per cell, {name}": f"sl.tl.annotate(cells, markers, method={name!r})" for name in SCORERS},
    "`annotate` per cluster": "sl.tl.annotate(cells, markers, groupby='louvain')",
    "`weighted_bootstrap`": "sl.tl.weighted_bootstrap(cells, cells, 'cell_type')",
    "`hvg_pearson`": "sl.pp.hvg_pearson(cells)",
}
SETUP = "import json; cells, markers = ad.read_h5ad('cells.h5ad'), json.load(open('markers.json'))"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, (query, reference, markers) = Path(name), sl.datasets.pbmc()
        ad.concat([query, reference]).write_h5ad(folder / "cells.h5ad")
        (folder / "markers.json").write_text(json.dumps(dict(markers)))
        print("| Call | First ever, s | First in a later process, s | Warm, s |\n|---|---|---|---|")
        for at, (title, call) in enumerate(CALLS.items()):
            cold, (first, warm) = (
                time_calls(folder, SETUP, call, n_calls, NUMBA_CACHE_DIR=str(folder / str(at)))[0] for n_calls in (1, 2)
            )
            print(f"| {title} | {cold[0]:.1f} | {first:.2f} | {warm:.2f} |", flush=True)


if __name__ == "__main__":
    main()
