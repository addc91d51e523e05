"""Write tests/data/statistical_scorers.npz: made-up inputs, and what gseapy, pyfgsea and e1071 make of them."""

import subprocess
import tempfile
from pathlib import Path

import gseapy
import numpy as np
import pandas as pd
import pyfgsea

HERE = Path(__file__).parent
N_GENES = 400
SVM = """
x <- as.matrix(read.table("x")); y <- scan("y", quiet = TRUE)
for (nu in c(0.25, 0.5, 0.75)) {
  fit <- e1071::svm(x, y, type = "nu-regression", kernel = "linear", nu = nu, scale = FALSE)
  cat(t(fit$coefs) %*% fit$SV, fill = TRUE)
}
"""

rng = np.random.default_rng(0)
ranking = rng.normal(size=N_GENES)
# The sizes share no factor with N_GENES, so that no unweighted walk goes exactly as far up as down.
sizes_and_shifts = [(3, 0), (7, 1), (11, 0.5), (23, -0.4), (59, 0.1), (13, 3), (29, -1.5), (31, 2.5)]
members = np.zeros((len(sizes_and_shifts), N_GENES), dtype=bool)
for row, (size, shift) in zip(members, sizes_and_shifts, strict=True):
    row[np.argsort(shift * ranking + rng.normal(size=N_GENES))[-size:]] = True

series = pd.Series(ranking, [f"G{at}" for at in range(N_GENES)])
sets = {f"s{at}": list(series.index[row]) for at, row in enumerate(members)}
saved = {"ranking": ranking, "members": members}
for weight in (0, 1):
    run = gseapy.prerank(series, sets, min_size=1, weight=weight, permutation_num=50_000, threads=1)
    table = run.res2d.set_index("Term").loc[list(sets), ["ES", "NES", "NOM p-val"]]
    saved[f"gseapy_{weight}"] = table.to_numpy(dtype=float).T
multilevel = pyfgsea.run_gsea(series, sets, min_size=1, max_size=100, sample_size=1001)
saved["pyfgsea"] = multilevel.set_index("Pathway").loc[list(sets), "P-value"].to_numpy()

signature = rng.lognormal(3, 1, (80, 5))
mixture = signature @ [0.5, 0.3, 0.15, 0.05, 0] * rng.lognormal(0, 0.3, 80)
with tempfile.TemporaryDirectory() as folder:
    for name, values in {"x": signature, "y": mixture}.items():
        np.savetxt(Path(folder, name), (values - values.mean()) / values.std(ddof=1))
    printed = subprocess.run(["Rscript", "-e", SVM], cwd=folder, check=True, capture_output=True, text=True).stdout
saved |= {"signature": signature, "mixture": mixture, "e1071": np.loadtxt(printed.splitlines())}

np.savez_compressed(HERE.parent / "data" / "statistical_scorers.npz", **saved)
