"""A majority vote over several results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from sclabel._evaluation.truth import check_few_types
from sclabel._labels.columns import MISSING, Groups
from sclabel._labels.groups import Rename, as_keys, as_renaming, recoded
from sclabel._labels.joining import join_names
from sclabel._results.calls import NO_TYPE, Calls
from sclabel._results.keys import check_key
from sclabel._results.labels import Labels, read_labels
from sclabel._results.write import Result, write_result
from sclabel._util.messages import quoted, warn
from sclabel._util.options import check_range
from sclabel._util.typing import Floats


def run_consensus(
    adata: AnnData, keys: Sequence[str], *, min_agreement: float | None, rename: Rename, key_added: str
) -> None:
    """Check the results, vote, and store the winning labels."""
    check_key(adata, key_added)
    results = {key: read_labels(adata, key, "keys").renamed(rename) for key in as_keys(keys)}
    if len(results) < 2:
        raise ValueError(f"A consensus needs at least two different keys, and got {quoted(results)}.")
    if min_agreement is not None:
        check_range("min_agreement", min_agreement, 0, 1)
    joined = join_names([[*labels.label.names, *labels.best.names] for labels in results.values()])
    results = {key: labels.renamed(joined) for key, labels in results.items()}
    types, voters = _types(results), list(results.values())
    calls = _vote(voters, types, min_agreement)
    too_few = np.any([labels.too_few_genes for labels in voters], axis=0) & calls.ambiguous
    params: dict[str, Any] = {
        "keys": list(results),
        "min_agreement": min_agreement,
        "rename": as_renaming(rename) or None,
    }
    params["joined"] = joined or None
    write_result(adata, key_added, Result(calls, types, {"method": "consensus", "params": params}, None, too_few))


def _types(results: dict[str, Labels]) -> list[str]:
    names = {key: {*labels.label.names, *labels.best.names} for key, labels in results.items()}
    for key, own in names.items():
        check_few_types(f"keys={key!r}", sorted(own))
    strangers = [key for key, own in names.items() if own and not any(own & names[k] for k in names if k != key)]
    if strangers:
        warn(
            f"No type name of {quoted(strangers)} occurs in another result, so they cannot agree. "
            "rename= relates names."
        )
    types = sorted(set().union(*names.values()))
    if not types:
        raise ValueError(f"None of {quoted(results)} gives any cell a type.")
    return types


def _vote(voters: list[Labels], types: list[str], min_agreement: float | None) -> Calls:
    votes = _tally([(labels.label, 1.0) for labels in voters], types)
    # Each guess counts for more than nothing, whatever its confidence, and a plain column as if sure.
    guesses = _tally([(labels.best, 1 + np.nan_to_num(labels.confidence, nan=1)) for labels in voters], types)
    most = votes.max(axis=1)
    leaders = votes == most[:, None]
    best = np.where(leaders, guesses, -1).argmax(axis=1)
    agreement = most.astype(np.float64) / len(voters)
    enough = agreement > 0.5 if min_agreement is None else (agreement >= min_agreement) & (most > 0)
    undecided = ~enough | (leaders.sum(axis=1) > 1)
    novelty = np.mean([labels.novel for labels in voters], axis=0)
    return Calls(
        scores=votes / len(voters),
        best=np.where((most > 0) | guesses.any(axis=1), best, NO_TYPE),
        confidence=agreement,
        novelty=novelty,
        ambiguous=undecided,
        novel=undecided & (novelty >= 0.5),
        details={"agreement": agreement},
    )


def _tally(ballots: list[tuple[Groups, Floats | float]], types: list[str]) -> Floats:
    """Return cells x types sums of the weights."""
    n_cells = len(ballots[0][0].codes)
    totals = np.zeros((n_cells, len(types) + 1), dtype=np.float32)  # MISSING indexes the last column.
    for called, weights in ballots:
        totals[np.arange(n_cells), recoded(called, types)] += weights
    return totals[:, :MISSING]
