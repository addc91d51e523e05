"""Train a tiny CellTypist model on synthetic counts, and store it with what CellTypist says of a query.

Run from tests/ with CellTypist 1.7.1 and scikit-learn 1.7.2, as ``PYTHONPATH=. python oracles/celltypist_model.py``.
"""

from pathlib import Path

import celltypist
import numpy as np
import pandas as pd
import synthetic

FOLDER = Path(__file__).parents[1] / "data" / "celltypist"

reference = synthetic.normalised(synthetic.counts(seed=1))
reference.X = reference.X.toarray()
reference.X[1:, 120:130] *= 0.02  # Genes that are nearly silent here, so that the query's values are clipped.
reference.X[0, 120:130] = 0
model = celltypist.train(
    reference[:, :200],
    "cell_type",
    check_expression=False,
    use_SGD=True,
    alpha=1.0,
    random_state=0,
    date="",
    details="Three synthetic types",
    source="tests/synthetic.py",
)
FOLDER.mkdir(exist_ok=True)
model.write(str(FOLDER / "model.pkl"))

query, tables = synthetic.normalised(synthetic.counts()), {}
for name, genes in {"all": np.arange(400), "some": np.flatnonzero(np.arange(400) % 3)}.items():
    result = celltypist.annotate(query[:, genes].copy(), model)
    tables[name] = result.predicted_labels.join(result.probability_matrix)
pd.concat(tables, names=["genes", "cell"]).to_csv(FOLDER / "labels.csv", float_format="%.6g")
