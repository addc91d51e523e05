"""The reference-design experiments."""

from collections.abc import Iterable, Mapping

from anndata import AnnData

from sclabel._evaluation.experiments import Methods, name_classifiers, reference_groups, report_failures
from sclabel._evaluation.sweep import ALL_SOURCES, Sweep, plan
from sclabel._evaluation.truth import open_truth
from sclabel._inputs.pairing import Genes, Pairing, pair
from sclabel._inputs.reference import LabelColumns, References
from sclabel._labels.columns import Groups, obs_groups
from sclabel._labels.groups import Rename
from sclabel._labels.hierarchy import HierarchyLike
from sclabel._results.keys import check_key
from sclabel._results.write import write_entry
from sclabel._util.options import check_count
from sclabel._util.typing import Orthologs
from sclabel._workflows.classify import Seed, draw_seed

Counts = int | Iterable[int | None] | None

_CAPS = (10, 38, 100, 250, 500, 1000, 1500, 2000, 3000)
"""Those of Mölbert & Haghverdi 2023, and 10 for small references."""


def reference_sweep(
    adata: AnnData,
    reference: References,
    labels: LabelColumns,
    *,
    truth: str,
    methods: Methods = "default",
    max_cells: Counts = None,
    n_genes: Counts = None,
    n_repeats: int = 20,
    bootstrap: bool = False,
    source_key: str | None = None,
    genes: Genes = None,
    batch_key: str | None = None,
    hierarchy: HierarchyLike | None = None,
    rename: Rename = None,
    layer: str | None = None,
    reference_layer: str | None = None,
    orthologs: Orthologs = None,
    min_genes: int | None = None,
    key_added: str = "reference_sweep",
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Measure how the design of a reference changes the labels (Mölbert & Haghverdi 2023).

    Every method labels `adata` with every number of genes: from the full reference, from `n_repeats` subsets for each
    cap, and from each source alone if there are several. Within a repeat the subsets are nested, and all methods see
    the same ones. Each run is judged as by :func:`evaluate`; one that fails is a row with its error.

    Two long tables go into ``uns[key_added]``: ``sl.get.metrics(adata, key_added)`` has a row for each run, and
    ``which="per_type"`` one for each run and true type. :doc:`/evaluating` defines the columns. Arguments that are not
    described here are those of :func:`transfer` and :func:`evaluate`, and so are the input scales.

    Parameters
    ----------
    truth
        The column of ``adata.obs`` with the known labels.
    methods
        One or several methods of :func:`transfer`, or a mapping from your own names to them.
    max_cells
        The caps on the number of cells of each type. By default those of 10, 38, 100, 250, 500, 1,000, 1,500, 2,000 and
        3,000 that cut anything.
    n_genes
        The numbers of Pearson genes, chosen afresh for each subset. ``None`` leaves the choice to the method.
    n_repeats
        The number of subsets for each cap, and of bootstraps.
    bootstrap
        Also run :func:`weighted_bootstrap`, on the full reference and on each source.
    source_key
        The column of ``reference.obs`` that says where each cell came from, as :func:`sclabel.pp.mosaic` writes it. In
        a list or a mapping of references, each is a source.
    genes
        A curated list, to which all runs are held.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.reference_sweep(query, reference, "cell_type", truth="cell_type", max_cells=[10, 30], n_repeats=3)
    >>> sl.get.metrics(query, "reference_sweep")["design"].value_counts().to_dict()
    {'capped': 6, 'full': 1}
    """
    check_key(adata, key_added, labels=False)
    check_count("n_repeats", n_repeats)
    obs_groups(adata, truth, "truth")
    classifiers, seed = name_classifiers(methods), draw_seed(rng)
    asked_caps, asked_genes = _counts("max_cells", max_cells, 1), _counts("n_genes", n_genes, 2) or [None]
    batches = None if batch_key is None else obs_groups(adata, batch_key, "batch_key").codes
    pairing = pair(adata, reference, labels, genes, layer, reference_layer, orthologs, min_genes, n_jobs)
    full, n_shared = pairing.reference, pairing.reference.cells.n_genes
    judge = open_truth(adata, truth, {"The reference": full.types}, hierarchy, rename)
    caps = [cap for cap in _CAPS if cap < full.sizes.max()] if max_cells is None else sorted(filter(None, asked_caps))
    gene_counts = sorted({min(count or pairing.n_genes or n_shared, n_shared) for count in asked_genes})
    sources = _sources(reference, source_key, pairing)
    designs = list(plan(full, sources, caps, n_repeats, n_repeats if bootstrap else 0, seed))
    tables = Sweep(full, pairing.query, batches, classifiers, gene_counts, judge, rename, seed).run(designs)
    report_failures(tables["metrics"]["method"], tables["metrics"]["error"])
    params = {"labels": labels, "truth": truth, "n_repeats": n_repeats, "layer": layer, "rng": seed}
    params |= {"methods": [repr(method) for method in classifiers.values()], "batch_key": batch_key}
    write_entry(
        adata, key_added, pairing.query.record.as_entry() | {"method": "reference_sweep", "params": params, **tables}
    )


def _counts(argument: str, counts: Counts, minimum: int) -> list[int | None]:
    listed = list(counts) if isinstance(counts, Iterable) and not isinstance(counts, str) else [counts]
    for count in listed:
        if count is not None:
            check_count(f"Each of {argument}", count, minimum)
    return [None if count is None else int(count) for count in dict.fromkeys(listed)]


def _sources(references: References, source_key: str | None, pairing: Pairing) -> Groups | None:
    if source_key is not None:
        sources = reference_groups(references, source_key, "source_key", pairing.reference_rows)
    else:
        names = references if isinstance(references, Mapping) else range(len(pairing.reference_rows))
        sources = Groups(pairing.reference.sources, [str(name) for name in names])
    if ALL_SOURCES in sources.names:
        raise ValueError(f"A source is named {ALL_SOURCES!r}, which the tables keep for all sources. Rename it.")
    return sources if len(sources.names) > 1 else None
