"""Cross-validation within a reference: each cell is labelled by a method that saw none of its fold."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from sclabel._classifiers.spec import Classifier, Reference
from sclabel._evaluation.evaluator import Evaluator
from sclabel._evaluation.experiments import subset_reference, try_run
from sclabel._inputs.pairing import MatchedBlock, QueryCells
from sclabel._inputs.shallow_cells import Screened, too_few_genes
from sclabel._kernels.sampling import random_ranks
from sclabel._labels.columns import MISSING, Groups
from sclabel._model.profile import Profile
from sclabel._results.labels import Labels
from sclabel._util.messages import quoted, warn
from sclabel._util.threads import progress
from sclabel._util.typing import Ints
from sclabel._workflows.classify import classify

RECALL = "recall: "
"""Goes before a type's name in the column of its recall."""


@dataclass(frozen=True)
class Fold:
    """Cells that are held out, and the reference without them."""

    training: Reference
    query: QueryCells
    batches: Ints | None
    truth: Ints
    """Among all types; ``MISSING`` for a type that only the held-out cells have, which no method could name."""


def folds_by_batch(batches: Ints, n_folds: int) -> Ints:
    """Return each cell's fold: whole batches, largest first, each to the fold that has the fewest cells so far."""
    _, codes, sizes = np.unique(batches, return_inverse=True, return_counts=True)
    fold_of, filled = np.empty(len(sizes), dtype=np.int64), np.zeros(min(n_folds, len(sizes)))
    for batch in np.argsort(-sizes, kind="stable"):
        fold_of[batch] = filled.argmin()
        filled[fold_of[batch]] += sizes[batch]
    return fold_of[codes]


def folds_at_random(labels: Ints, n_folds: int, seed: int) -> Ints:
    """Return each cell's fold, dealing the cells of each type out in turn."""
    return (random_ranks(labels, np.random.default_rng(seed)) + labels) % n_folds


def hold_out(reference: Reference, fold_of: Ints, batches: Ints | None) -> list[Fold]:
    """Return a fold for each value of `fold_of`, and name the types that some fold cannot learn."""
    folds, unseen = [], set()
    for fold in np.unique(fold_of):
        held, kept = np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold)
        if not len(kept):
            continue
        training, cells = subset_reference(reference, kept), reference.cells.take(held)
        depth = float(Profile.of(training).detection.sum())
        shallow = too_few_genes(cells.detected(), cells.n_genes, depth)
        screened = Screened(cells, np.arange(len(held)), shallow, cells.n_genes, depth)
        query = QueryCells([MatchedBlock(screened, np.arange(cells.n_genes))], len(held))
        truth = reference.labels[held]
        learnt = np.isin(truth, reference.labels[kept])
        unseen |= {reference.types[at] for at in np.unique(truth[~learnt])}
        if learnt.any():
            folds.append(
                Fold(training, query, None if batches is None else batches[held], np.where(learnt, truth, MISSING))
            )
    if not folds:
        raise ValueError("No type occurs in more than one fold, so none can be tested. Choose another batch_key.")
    if unseen:
        warn(
            f"The cells of {quoted(sorted(unseen), 20)} all lie in one fold, so they cannot be learnt "
            "and are not judged."
        )
    return folds


def cross_validate(
    name: str, method: Classifier, folds: list[Fold], types: list[str], seed: int, n_genes: int | None
) -> dict[str, Any]:
    """Return one method's row of the benchmark. The figures pool the cells of all folds."""
    parts, fold_f1, seconds = [], [], []
    for fold in progress(iter(folds), len(folds), name):
        method_run = functools.partial(classify, method, seed=seed, n_genes=n_genes)
        run = functools.partial(fold.query.label, method_run, fold.training, fold.batches)
        outcome = try_run(run, fold.query, fold.training.types)
        if outcome.labels is None:
            return {"error": outcome.error}
        parts.append(outcome.labels)
        fold_f1.append(Evaluator(Groups(fold.truth, types)).per_type(outcome.labels.label).macro_f1)
        seconds.append(outcome.seconds)
    evaluator = Evaluator(Groups(np.concatenate([fold.truth for fold in folds]), types))
    labels = Labels.joined(parts, types)
    per_type = evaluator.per_type(labels.label)
    row = evaluator.summary(labels) | {"macro_f1_min": min(fold_f1), "macro_f1_max": max(fold_f1)}
    row["seconds"] = float(np.median(seconds))  # The first fold may include compile time.
    recalls = zip(types, np.where(per_type.n > 0, per_type.recall, np.nan), strict=True)
    return row | {RECALL + type_name: recall for type_name, recall in recalls} | {"error": ""}


def majority_accuracy(folds: list[Fold], types: list[str]) -> float:
    """Return the accuracy of giving every held-out cell the commonest type of its training cells."""
    right = sum((fold.truth == types.index(fold.training.types[fold.training.sizes.argmax()])).sum() for fold in folds)
    return float(right / sum((fold.truth != MISSING).sum() for fold in folds))
