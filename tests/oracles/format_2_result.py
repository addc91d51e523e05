"""How tests/data/format_2/result.h5ad was made. It stands for what users have stored, so it is never made again."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from given_results import add_result, cells

import sclabel as sl

TYPES, SINGLET, DOUBLET = ["B", "CD4", "CD8"], [0.9, 0.06, 0.04], [0.1, 0.5, 0.4]

adata = cells(cluster=["a", "b"], truth=["B", "CD4"])
add_result(adata, "cells", TYPES, [SINGLET, DOUBLET], doublets={1: (0, 1)})
add_result(adata, "clusters", TYPES, [SINGLET, DOUBLET], doublets={1: (0, 1)}, groupby="cluster")
sl.tl.review(adata, "cells", "cluster")
sl.tl.evaluate(adata, ["cells", "clusters"], "truth")
adata.write_h5ad(Path(__file__).parents[1] / "data" / "format_2" / "result.h5ad")
