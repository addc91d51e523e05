"""Write tests/data/rank_scorers.npz: made-up inputs, and what R's GSVA, decoupler and pyUCell make of them."""

import subprocess
import tempfile
from pathlib import Path

import anndata as ad
import decoupler as dc
import numpy as np
import pandas as pd
import pyucell

HERE = Path(__file__).parent
N_CELLS, N_GENES = 180, 90

rng = np.random.default_rng(0)
depths = rng.lognormal(0, 0.4, (N_CELLS, 1))
counts = rng.poisson(depths * rng.lognormal(-1.5, 2.5, N_GENES).clip(max=60))
counts[:, 5] = 0
logs = np.log1p(counts / depths).astype(np.float32)
inputs = {
    "counts": counts.astype(np.uint8),
    "logs": logs,
    "means": counts[:63].reshape(9, 7, N_GENES).mean(axis=1),
    "signed": (logs * rng.choice([-1, 1], logs.shape)).astype(np.float32),
}
members = np.array([rng.permutation(N_GENES) < size for size in (2, 3, 7, 30)])
distinct = rng.normal(size=(8, N_GENES)).astype(np.float32)

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    np.savetxt(folder / "members.txt", members, fmt="%d")
    for key, values in inputs.items():
        values.astype(np.float64).tofile(folder / key)
    subprocess.run(["Rscript", HERE / "rank_scorers.R", folder], check=True)
    scores = {path.stem: np.fromfile(path).reshape(-1, len(members)) for path in sorted(folder.glob("*.out"))}

genes = np.array([f"g{at}" for at in range(N_GENES)])
sets = {f"s{at}": list(genes[members[at]]) for at in range(len(members))}
net = pd.DataFrame([(name, gene) for name in sets for gene in sets[name]], columns=["source", "target"])
frame = pd.DataFrame(distinct, columns=genes).rename(index=str)
scores["aucell"] = dc.mt.aucell(frame, net, tmin=1)[0].to_numpy()
scores["aucell_deep"] = dc.mt.aucell(frame, net, tmin=1, n_up=25)[0].to_numpy()

sets["s2"] += ["absent", *(f"{gene}-" for gene in genes[~members[2]][:4])]
for key, options in {"ucell": {}, "ucell_options": {"max_rank": 35, "w_neg": 0.5, "missing_genes": "skip"}}.items():
    adata = ad.AnnData(logs[:20], var=pd.DataFrame(index=genes))
    pyucell.compute_ucell_scores(adata, sets, n_jobs=1, **options)
    scores[key] = adata.obs.to_numpy()

np.savez_compressed(HERE.parent / "data" / "rank_scorers.npz", members=members, distinct=distinct, **inputs, **scores)
