"""How the models of tests/data/format_2 were made. They stand for what users have stored, and are never made again."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import synthetic

import sclabel as sl

METHODS = [
    sl.methods.Default(),
    sl.methods.Logistic(),
    sl.methods.SingleR(),
    sl.methods.Seurat(n_dims=5),
    sl.methods.CelliD(),
    sl.methods.SingleCellNet(n_trees=20),
    sl.methods.ItClust(),
    sl.methods.SignacX(n_networks=5),
]

folder = Path(__file__).parents[1] / "data" / "format_2"
query = synthetic.counts()
for method in METHODS:
    model = sl.tl.fit(synthetic.counts(seed=1), "cell_type", method=method, description="Synthetic counts")
    model.save(folder / f"{method.name}.sclabel", include_cells=method.keeps_cells)
    sl.tl.transfer(query, model, key_added=method.name)
sl.tl.transfer(query, folder / "default.sclabel", groupby="cluster", key_added="clusters")
sl.tl.annotate(query, synthetic.MARKERS, groupby="cluster")
query.write_h5ad(folder / "transfers.h5ad", compression="gzip")
