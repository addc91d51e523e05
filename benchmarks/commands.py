"""Time the command line beside the peers: ``uv run --group peers python benchmarks/commands.py DATA``.

Each peer runs as a script of its own that reads the same files. Unlike our commands, it writes nothing.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import anndata as ad
import numpy as np
from harness import JOBS, Inputs, load_jobs, run_python, table_row

_REFERENCE = "5000-0.h5ad --labels cell_type"
COMMANDS = {
    "`transfer`, default: 5,000 reference, 30,000 query cells": f"transfer 30000-1.h5ad {_REFERENCE}",
    "`transfer`, SingleR with classic markers: 5,000 x 3,000 cells": (
        f"transfer 3000-1.h5ad {_REFERENCE} --method singler --set de_method=classic"
    ),
    "`annotate`: 30,000 cells, 50 sets": "annotate 30000-0.h5ad sets.json",
    "`gsva`: 29 clusters, 1,000 sets": "annotate clusters.h5ad sets.json --method gsva",
    "`gsva`: 500 cells, 50 sets": "annotate 500-0.h5ad sets.json --method gsva",
    "`ssgsea`: 2,000 cells, 50 sets": "annotate 2000-0.h5ad sets.json --method ssgsea",
    "`gsea`: 29 clusters, 100 sets, 1,000 permutations": "annotate clusters.h5ad sets.json --method gsea",
    "`aucell`: 10,000 cells, 50 sets": "annotate 10000-0.h5ad sets.json --method aucell",
    "`ucell`: 10,000 cells, 50 sets": "annotate 10000-0.h5ad sets.json --method ucell",
    "`ora`: 2,000 cells, 50 sets": "annotate 2000-0.h5ad sets.json --method ora",
}
SMALL_COMMANDS = {
    "`transfer` on the 700-cell example": "transfer query.h5ad reference.h5ad --labels cell_type",
    "`annotate` on its clusters, from markers": "annotate query.h5ad markers.json --groupby louvain",
    "`annotate` on its clusters, with the built-in types": "annotate query.h5ad --groupby louvain",
}


class Files:
    """Inputs that are made once, and from then on read from a folder."""

    def __init__(self, inputs: Inputs, folder: Path) -> None:
        self._inputs, self._folder = inputs, folder

    def cells(self, n_cells: int, *, seed: int = 0) -> ad.AnnData:
        return self._read(f"{n_cells}-{seed}.h5ad", lambda: self._inputs.cells(n_cells, seed=seed))

    def clusters(self) -> ad.AnnData:
        return self._read("clusters.h5ad", self._inputs.clusters)

    def sets(self, genes: object, n_sets: int) -> dict[str, list[str]]:
        sets = self._inputs.sets(genes, n_sets)
        (self._folder / "sets.json").write_text(json.dumps(sets))
        return sets

    def _read(self, name: str, make: Callable[[], ad.AnnData]) -> ad.AnnData:
        if not (self._folder / name).exists():
            make().write_h5ad(self._folder / name)
        return ad.read_h5ad(self._folder / name)


def later_run(folder: Path, *arguments: str) -> float:
    """Return the better of two runs, the first of which fills the caches."""
    return min(run_python(folder, *arguments)[0] for _ in range(2))


def time_small_commands(folder: Path) -> None:
    """Print medians of runs in turn, as these differ from the bare import by little more than the machine's drift."""
    import sclabel as sl

    query, reference, markers = sl.datasets.pbmc()
    query.write_h5ad(folder / "query.h5ad")
    reference.write_h5ad(folder / "reference.h5ad")
    (folder / "markers.json").write_text(json.dumps(dict(markers)))
    lines = {"`sclabel --help`": ["-m", "sclabel", "--help"], "`import anndata` alone": ["-c", "import anndata"]}
    for title, line in SMALL_COMMANDS.items():
        lines[title] = ["-m", "sclabel", *line.split(), "-o", "small.csv", "--force"]
    runs = [[run_python(folder, *line)[0] for line in lines.values()] for _ in range(8)]
    for title, seconds in zip(lines, np.median(runs[1:], axis=0), strict=True):
        print(f"| {title} | {seconds:.2f} | | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with cells/ and clusters/; see the benchmarks page")
    parser.add_argument("--peer", nargs=2, metavar=("JOB", "NAME"), help="be that peer's script, in the files' folder")
    arguments = parser.parse_args()
    inputs = Inputs(arguments.data.resolve())
    load_jobs()
    if arguments.peer:
        title, name = arguments.peer
        JOBS[title](Files(inputs, Path.cwd())).peers[name]()
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print("| Job | sclabel, s | Peers, s | Ratio |\n|---|---|---|---|")
        time_small_commands(folder)
        for title, line in COMMANDS.items():
            race = JOBS[title](Files(inputs, folder))
            seconds = later_run(folder, "-m", "sclabel", *line.split(), "-o", "labels.csv")
            peers = {
                peer: later_run(folder, __file__, str(inputs.folder), "--peer", title, peer) for peer in race.peers
            }
            print(table_row(title, seconds, peers, race.target), flush=True)


if __name__ == "__main__":
    main()
