"""Capped references, and the size-weighted vote over them (Mölbert & Haghverdi 2023)."""

import functools
from collections.abc import Iterable

import numpy as np
from anndata import AnnData

from sclabel._classifiers.spec import Classifier, Reference
from sclabel._inputs.pairing import Genes, pair
from sclabel._inputs.reference import LabelColumns, References
from sclabel._kernels.sampling import random_ranks
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._util.messages import collect_messages
from sclabel._util.options import check_count
from sclabel._util.threads import parallel_map
from sclabel._util.typing import Ints, Orthologs
from sclabel._workflows.classify import Method, Seed, as_classifier, classify, draw_seed
from sclabel._workflows.destination import Destination


def run_bootstrap(
    adata: AnnData,
    reference: References,
    labels: LabelColumns,
    *,
    method: Method,
    max_cells: int | None,
    weighted: bool,
    genes: Genes,
    batch_key: str | None,
    groupby: str | None,
    layer: str | None,
    reference_layer: str | None,
    orthologs: Orthologs,
    min_genes: int | None,
    key_added: str,
    rng: Seed,
    n_jobs: int | None,
) -> None:
    """Match the query with the reference, vote over capped references, and store the result."""
    destination = Destination.of(adata, key_added, groupby, batch_key)
    classifier, seed = as_classifier(method), draw_seed(rng)
    if max_cells is not None:
        check_count("max_cells", max_cells)
    pairing = pair(adata, reference, labels, genes, layer, reference_layer, orthologs, min_genes, n_jobs)
    destination.reserve(len(pairing.reference.types))
    vote = functools.partial(
        bootstrap, classifier, seed=seed, n_genes=pairing.n_genes, max_cells=max_cells, weighted=weighted
    )
    calls = pairing.query.label(vote, pairing.reference, destination.batches)
    caps = bootstrap_caps(pairing.reference.sizes, max_cells)
    params = {
        "labels": labels,
        "genes": pairing.n_genes,
        "layer": layer,
        "rng": seed,
        "weighted": weighted,
        "caps": caps,
    }
    destination.write(calls, pairing.query, pairing.reference.types, classifier, params)


def bootstrap_caps(sizes: Ints, max_cells: int | None = None) -> Ints:
    """Return the distinct type sizes, with `max_cells` in place of all larger ones."""
    return np.unique(sizes if max_cells is None else np.minimum(sizes, max_cells))


def bootstrap(
    method: Classifier,
    reference: Reference,
    query: Cells,
    batches: Ints | None = None,
    *,
    seed: int,
    max_cells: int | None = None,
    weighted: bool = True,
    n_genes: int | None = None,
) -> Calls:
    """Run a method on one subset of the reference for each cap, and vote."""
    caps = bootstrap_caps(reference.sizes, max_cells)[::-1]  # The longest run first, so that the threads end together.
    places = random_ranks(reference.labels, np.random.default_rng([seed, 2]))

    def run(cap: int) -> Calls:
        subset = reference.take(np.flatnonzero(places < cap))
        return classify(method, subset, query, batches, seed=seed, n_genes=n_genes)

    # Much of a fit is serial, so whole runs keep the threads busier than blocks do, if there are enough of them.
    n_threads = query.n_threads if len(caps) >= query.n_threads else 1
    with collect_messages():
        runs = parallel_map(run, caps.tolist(), n_threads, "Capped references")
        return vote(runs, caps, reference.sizes, weighted=weighted)


def vote(runs: Iterable[Calls], caps: Ints, sizes: Ints, *, weighted: bool = True) -> Calls:
    """Combine one run for each cap. A call weighs most where the cap is near the called type's own size.

    An abstention weighs nothing. Where every run abstains, so does the vote, and the runs' best guesses give its own.
    """
    kept = [(run.best, run.abstains, run.novel, run.novelty) for run in runs]
    best, abstained, novel, novelty = map(np.array, zip(*kept, strict=True))
    undecided = np.logical_and.reduce(abstained)
    counted = (best != NO_TYPE) & (~abstained | undecided)
    votes = np.zeros((best.shape[1], len(sizes)))
    for cap, called, counts in zip(caps, best, counted, strict=True):
        weights = 1 / (np.abs(sizes - cap) + 1) if weighted else np.ones(len(sizes))
        votes[counts, called[counts]] += weights[called[counts]]
    shares = votes / np.maximum(votes.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    winner = np.where(counted.any(axis=0), shares.argmax(axis=1), NO_TYPE)
    return Calls(
        scores=shares,
        best=winner,
        confidence=shares.max(axis=1),
        novelty=novelty.mean(axis=0),
        ambiguous=undecided,
        novel=undecided & (novel.mean(axis=0) >= 0.5),
        details={"agreement": ((best == winner) & ~abstained).mean(axis=0)},
    )
