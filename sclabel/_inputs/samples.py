"""Finding the samples or conditions of a query in ``obs``, where the caller names none."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._classifiers.spec import Classifier, SampleColumn, State
from sclabel._labels.columns import in_memory
from sclabel._matrix.cells import Cells
from sclabel._results.keys import SUFFIXES, has_labels
from sclabel._util.messages import notify, quoted
from sclabel._util.typing import Ints

BARCODE_SUFFIX = "the ends of obs_names"

_PROBED_CELLS = 3000
_FEWEST_CELLS = 200
"""A smaller query is not split."""
_CELLS_PER_VALUE = 5
"""A column with fewer, among the probed cells, names cells rather than samples."""
_SAMPLES = re.compile(
    r"sample|batch|donor|patient|subject|individual|condition|stim|treat|orig.?ident|librar|dataset|study|replicate"
    r"|protocol|chemistry|assay|tech|platform|species|organism|genotype|time.?point|disease|\bgsm\b|channel|\blane\b",
    re.IGNORECASE,
)
_NOT_SAMPLES = re.compile(
    r"clust|leiden|louvain|snn|kmeans|(?<!geno)(?<!sample.)type|label|annot|class|lineage|predict|ontology|phase|doublet"
    r"|scrublet|voting|(?<!orig.)ident",
    re.IGNORECASE,
)
_NO_SAMPLE = "doublets?|multiplets?|negative|unassigned|ambiguous"
"""What demultiplexing leaves. Such cells, and those without a value, go with the largest sample."""


@dataclass(frozen=True)
class Samples:
    """Groups of samples that differ, for a method to adapt to apart."""

    column: str
    batches: Ints
    """For each row of the data."""


def find_samples(
    adata: AnnData, method: Classifier, state: State, cells: Cells, rows: Ints, groupby: str | None
) -> Samples | None:
    """Offer the method every column that may hold samples, and say what it chose. `cells` are the data's `rows`."""
    if not method.adapts or type(method).find_samples is Classifier.find_samples or len(rows) < _FEWEST_CELLS:
        return None
    probed = np.sort(np.random.default_rng(0).choice(len(rows), min(len(rows), _PROBED_CELLS), replace=False))
    obs, columns, values = in_memory(adata.obs), [], {}
    for name, seen in _candidates(adata, obs.iloc[rows[probed]], groupby):
        distinct = pd.Index(seen.dropna().unique())
        if not 1 < len(distinct) <= len(probed) / _CELLS_PER_VALUE:
            continue
        values[name] = distinct[~distinct.astype(str).str.fullmatch(_NO_SAMPLE, case=False)]
        if len(values[name]) > 1:
            codes = values[name].get_indexer(seen)
            codes[codes < 0] = np.bincount(codes[codes >= 0]).argmax()
            columns.append(SampleColumn(name, codes, name == BARCODE_SUFFIX or bool(_SAMPLES.search(name))))
    chosen = method.find_samples(state, cells.take(probed), columns) if columns else None
    if chosen is None:
        return None
    (name, codes, _), groups = chosen
    whole = _suffixes(obs.index) if name == BARCODE_SUFFIX else obs[name]
    commonest = np.bincount(groups[codes]).argmax()
    batches = np.append(groups, commonest)[values[name].get_indexer(whole)]
    listed = "; ".join(quoted(values[name][groups == group], 3) for group in range(groups.max() + 1))
    notify(
        f"Cells of one type differ by {name if name == BARCODE_SUFFIX else f'obs[{name!r}]'}, so sclabel adapts to "
        f"{groups.max() + 1} groups apart: {listed}. batch_key= names another column, and batch_key=False none."
    )
    return Samples(name, batches)


def _candidates(adata: AnnData, obs: pd.DataFrame, groupby: str | None) -> Iterator[tuple[str, pd.Series]]:
    """Yield the columns that are not numbers, clusters or labels; last, what ``concat`` or Cell Ranger appended."""
    keys = [name.removesuffix("_status") for name in obs.columns if str(name).endswith("_status")]
    results = {key + suffix for key in keys if has_labels(adata, key) for suffix in SUFFIXES}
    for name, column in obs.items():
        is_number = pd.api.types.is_numeric_dtype(column) and not _SAMPLES.search(str(name))
        if isinstance(name, str) and not (is_number or name in results or name == groupby or _NOT_SAMPLES.search(name)):
            yield name, column
    yield BARCODE_SUFFIX, _suffixes(obs.index)


def _suffixes(names: pd.Index) -> pd.Series:
    return pd.Series(names.astype(str)).str.extract(r"[ACGT]{8}[-_](.+)$", expand=False)
