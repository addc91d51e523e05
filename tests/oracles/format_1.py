"""How tests/data/format_1 was made. Those files stand for what users have stored, so they are never made again."""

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

folder = Path(__file__).parents[1] / "data" / "format_1"
folder.mkdir()
query = synthetic.counts()
for method in METHODS:
    model = sl.tl.fit(synthetic.counts(seed=1), "cell_type", method=method)
    model.save(folder / f"{method.name}.sclabel")
    sl.tl.transfer(query, model, key_added=method.name)
sl.tl.annotate(query, synthetic.MARKERS, groupby="cluster")
sl.tl.gsea(query, synthetic.MARKERS, groupby="cluster")
sl.tl.evaluate(query, ["default", "annotate"], "cell_type")
query.write_h5ad(folder / "result.h5ad")
