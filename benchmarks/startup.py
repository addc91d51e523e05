"""Time what a person waits for: ``uv run python benchmarks/startup.py DATA``.

Imports, the first call with and without compiled kernels, warm calls on the 700-cell example, and the command line.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata as ad
from harness import Inputs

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


def run(folder: str, *arguments: str, cache: str | None = None) -> tuple[float, str]:
    environment = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start, done.stdout.decode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with cells/; see the benchmarks page")
    inputs = Inputs(parser.parse_args().data)
    with tempfile.TemporaryDirectory() as folder:
        query, reference, markers = sl.datasets.pbmc()
        ad.concat([query, reference]).write_h5ad(f"{folder}/cells.h5ad")
        Path(folder, "markers.json").write_text(json.dumps(dict(markers)))
        print("| Call | Import, s | First ever, s | First in a later process, s | Warm, s |\n|---|---|---|---|---|")
        for at, (title, call) in enumerate(CALLS.items()):
            outputs = [run(folder, "-c", SCRIPT.format(call=call), cache=f"{folder}/{at}")[1] for _ in range(2)]
            (_, cold, _), (imported, first, warm) = (map(float, output.split()) for output in outputs)
            print(f"| {title} | {imported:.3f} | {cold:.1f} | {first:.2f} | {warm:.2f} |", flush=True)

        inputs.cells(5_000).write_h5ad(f"{folder}/reference.h5ad")
        inputs.cells(30_000, seed=1).write_h5ad(f"{folder}/query.h5ad")
        print("\n| Command | Seconds |\n|---|---|")
        for line in [
            "--help",
            "transfer query.h5ad reference.h5ad --labels cell_type -o labels.csv",
            "transfer query.h5ad reference.h5ad --labels cell_type --method singler -o labels.csv",
            "annotate query.h5ad markers.json --groupby cluster -o labels.csv",
        ]:
            print(f"| `sclabel {line}` | {min(run(folder, '-m', 'sclabel', *line.split())[0] for _ in range(2)):.2f} |")


if __name__ == "__main__":
    main()
