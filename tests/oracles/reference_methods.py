"""Write tests/data/reference_methods.npz: what R's SingleR 2.0.0 and Seurat 4.3.0 give on scanpy's pbmc68k_reduced.

Even rows are the reference and odd rows the query. Labels are places among the sorted type names.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scanpy as sc

HERE = Path(__file__).parent

if __name__ == "__main__":
    cells = sc.datasets.pbmc68k_reduced()
    values = cells.raw.X.toarray().astype(np.float64)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        values.tofile(folder / "values.bin")
        linear = np.expm1(values)
        np.savetxt(folder / "counts.txt", np.rint(linear / np.where(linear > 0, linear, np.inf).min(axis=1)[:, None]))
        np.savetxt(folder / "labels.txt", np.unique(cells.obs["bulk_labels"], return_inverse=True)[1], fmt="%d")
        subprocess.run(["Rscript", HERE / "reference_methods.R", folder], check=True)
        results = {path.stem: np.loadtxt(path) for path in sorted(folder.glob("*.out"))}
    np.savez_compressed(HERE.parent / "data" / "reference_methods.npz", **results)
