"""Time first and warm calls on the 700-cell example: ``uv run python benchmarks/startup.py``."""

import json
import tempfile
from pathlib import Path

import anndata as ad
from harness import run_python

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
SCRIPT = """
import json, time, anndata
cells, markers = anndata.read_h5ad("cells.h5ad"), json.load(open("markers.json"))
start = time.perf_counter()
import sclabel as sl
print(time.perf_counter() - start)
for _ in range(2):
    start = time.perf_counter()
    {call}
    print(time.perf_counter() - start)
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, (query, reference, markers) = Path(name), sl.datasets.pbmc()
        ad.concat([query, reference]).write_h5ad(folder / "cells.h5ad")
        (folder / "markers.json").write_text(json.dumps(dict(markers)))
        print("| Call | Import, s | First ever, s | First in a later process, s | Warm, s |\n|---|---|---|---|---|")
        for at, (title, call) in enumerate(CALLS.items()):
            script, cache = SCRIPT.format(call=call), str(folder / str(at))
            outputs = [run_python(folder, "-c", script, NUMBA_CACHE_DIR=cache)[1] for _ in range(2)]
            (_, cold, _), (imported, first, warm) = (map(float, output.split()) for output in outputs)
            print(f"| {title} | {imported:.3f} | {cold:.1f} | {first:.2f} | {warm:.2f} |", flush=True)


if __name__ == "__main__":
    main()
