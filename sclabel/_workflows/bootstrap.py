"""Capped references, and the size-weighted vote over them (Mölbert & Haghverdi 2023)."""

from collections.abc import Iterable

import numpy as np

from sclabel._classifiers.spec import Classifier, Reference
from sclabel._matrix.cells import Cells
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._util.messages import heard
from sclabel._util.threads import spread
from sclabel._util.typing import Ints
from sclabel._workflows.classify import classify


def draw_order(labels: Ints, rng: np.random.Generator) -> Ints:
    """Give each cell a random place within its type. Those placed below a cap form the subset, so subsets nest."""
    order = np.lexsort((rng.permutation(len(labels)), labels))
    places = np.empty(len(labels), dtype=np.int64)
    places[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return places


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
    places = draw_order(reference.labels, np.random.default_rng([seed, 2]))

    def run(cap: int) -> Calls:
        subset = reference.take(np.flatnonzero(places < cap))
        return classify(method, subset, query, batches, seed=seed, n_genes=n_genes)

    # Much of a fit is serial, so whole runs keep the threads busier than blocks do, if there are enough of them.
    n_threads = query.n_threads if len(caps) >= query.n_threads else 1
    with heard():
        runs = spread(run, caps.tolist(), n_threads, "Capped references")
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
