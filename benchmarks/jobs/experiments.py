"""The reference sweep, beside a loop over the public calls that gives the same figures."""

import itertools

import numpy as np
from harness import Inputs, Race, job

import sclabel as sl

METHODS, CAPS, GENES, REPEATS = ("default", "logistic", "singler"), (38, 100, 250), (200, 1000), 2


@job("`reference_sweep`: 5,000 reference, 3,000 query cells, 42 runs")
def reference_sweep(inputs: Inputs) -> Race:
    reference, query = inputs.cells(5_000, log=False), inputs.cells(3_000, log=False, seed=1)

    def ours() -> list[float]:
        settings = {"methods": METHODS, "max_cells": CAPS, "n_genes": GENES, "n_repeats": REPEATS}
        sl.tl.reference_sweep(query, reference, "cell_type", truth="cell_type", **settings)
        return sorted(sl.get.metrics(query, "reference_sweep")["macro_f1"])

    def loop() -> list[float]:
        capped = (sl.pp.cap_reference(reference, "cell_type", cap, rng=r) for cap in CAPS for r in range(REPEATS))
        figures = []
        for subset in itertools.chain([reference], capped):
            for method, n_genes in itertools.product(METHODS, GENES):
                sl.tl.transfer(query, subset, "cell_type", method=method, genes=n_genes)
                sl.tl.evaluate(query, "transfer", "cell_type")
                figures.append(sl.get.metrics(query).loc["transfer", "macro_f1"])
        return sorted(figures)

    return Race(ours, {"loop": loop}, 2, lambda a, b: f"macro-F1 within {np.abs(np.subtract(a, b)).max():.0e}")
