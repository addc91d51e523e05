"""What each command does: read, call the library, write."""

import functools
import json
import sys
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from anndata import AnnData

import sclabel as sl
from sclabel._classifiers.registry import CLASSIFIERS
from sclabel._cli import reading, writing
from sclabel._cli.expression_table import HEADINGS, gene_names
from sclabel._curation.overrides import clustering_of
from sclabel._markers.builtin.tables import gene_spellings
from sclabel._model.io import holds_model
from sclabel._results.keys import UNKNOWN, has_labels
from sclabel._scorers.registry import SCORERS
from sclabel._util.messages import quoted
from sclabel._util.options import check_choice

Job = tuple[AnnData, Callable[..., None]]
"""The data, and the call that labels them, which still takes ``groupby``."""


def transfer(arguments: Namespace) -> None:
    """Label cells from references or a model."""
    _label(arguments, _open_transfer)


def _open_transfer(arguments: Namespace) -> Job:
    if reading.is_model(arguments.reference[0]):
        if len(arguments.reference) > 1:
            raise ValueError("Give one model, or one or more references.")
        reference, labels = sl.load_model(arguments.reference[0]), arguments.labels
        adata = _open_for_labelling(arguments, _genes_of(reference))
    else:
        adata, reference, labels = _with_references(arguments)
    options = _pick(arguments, "batch_key reference_layer min_genes key_added rng layer orthologs n_jobs")
    method = _method(arguments, CLASSIFIERS) if arguments.method or arguments.set else None
    options |= {"method": method, "genes": _genes(arguments)}
    return adata, functools.partial(sl.tl.transfer, adata, reference, labels, **options)


def annotate(arguments: Namespace) -> None:
    """Label clusters or cells from the built-in types or a marker file."""
    _label(arguments, _open_annotate)


def _open_annotate(arguments: Namespace) -> Job:
    options = _pick(arguments, "key_added rng layer orthologs n_jobs")
    if arguments.markers is None:
        markers, genes = None, gene_spellings()
        options |= _pick(arguments, "tissue species")
    else:
        markers = _markers(arguments.markers, arguments)
        genes = _genes_of(markers)
    adata = _open_for_labelling(arguments, genes)
    return adata, functools.partial(sl.tl.annotate, adata, markers, method=_method(arguments, SCORERS), **options)


def _label(arguments: Namespace, open_job: Callable[[Namespace], Job]) -> None:
    _check_labelling(arguments)
    adata, label = open_job(arguments)
    label(groupby=arguments.groupby)
    _write_labels(adata, arguments)


def review(arguments: Namespace) -> None:
    """Correct the labels of clusters."""
    _check_labelling(arguments)
    if arguments.corrections is None and not arguments.fill:
        raise ValueError("Give a file of corrections, or --fill.")
    adata = _open_for_labelling(arguments)
    results = [key for key in adata.uns if has_labels(adata, key) and key != arguments.key_added]
    if arguments.key is None and len(results) != 1:
        raise ValueError(f"--key must name the labels to correct. The results in {arguments.data}: {quoted(results)}.")
    key = arguments.key or results[0]
    groupby = arguments.groupby or clustering_of(adata, arguments.corrections) or adata.uns.get(key, {}).get("groupby")
    if groupby is None:
        raise ValueError(f"--groupby must name the column of clusters. There are {quoted(adata.obs.columns, 30)}.")
    options = _pick(arguments, "fill tissue key_added layer orthologs n_jobs")
    sl.tl.review(adata, key, groupby, override=arguments.corrections, **options)
    _write_labels(adata, arguments)


def run(arguments: Namespace) -> None:
    """Go from a count matrix to labels and the report."""
    from sclabel._cli.pipeline import run_pipeline

    if arguments.labels and not arguments.reference:
        raise ValueError("--labels names a column of the reference. Give --reference too.")
    if arguments.reference and (arguments.tissue or arguments.species):
        raise ValueError("--tissue and --species choose among markers or built-in types. A reference needs neither.")
    arguments.key_added = arguments.key_added or ("transfer" if arguments.reference else "annotate")
    open_job = _open_transfer if arguments.reference else _open_annotate
    run_pipeline(arguments, _inputs(arguments), functools.partial(open_job, arguments))


def report(arguments: Namespace) -> None:
    """Write the report on a stored result."""
    from sclabel._report.write import holds_report

    writing.check_output(arguments.output, _inputs(arguments), holds_report, force=arguments.force)
    if arguments.data.exists() and not reading.holds_anndata(arguments.data):
        raise ValueError(
            f"{arguments.data} is no .h5ad file or zarr store, so it holds no result. 'sclabel run' labels a count "
            "matrix and writes its report."
        )
    options = _pick(arguments, "key groupby sample_key title basis layer n_jobs")
    sl.write_report(reading.read_data(arguments.data), arguments.output, **options)
    print(f"Wrote {arguments.output}.", file=sys.stderr)


def fit(arguments: Namespace) -> None:
    """Fit and save a model."""
    writing.check_output(arguments.output, _inputs(arguments), holds_model, force=arguments.force)
    options = _pick(arguments, "description citation rng layer orthologs n_jobs")
    model = sl.tl.fit(
        *_references(arguments), method=_method(arguments, CLASSIFIERS), genes=_genes(arguments), **options
    )
    model.save(arguments.output, include_cells=arguments.include_cells)
    print(f"Wrote {arguments.output}: {len(model.types):,} types, {len(model.genes):,} genes.", file=sys.stderr)


def check(arguments: Namespace) -> int:
    """Print the input check."""
    path = arguments.prior
    prior: Any = None
    if path is not None and reading.is_model(path):
        prior = sl.load_model(path)
    elif path is not None and (arguments.labels or not reading.is_table(path)):
        prior = reading.read_data(path, arguments.decimal)
    elif path is not None:
        prior = _markers(path, arguments)
    adata = reading.read_data(arguments.data, arguments.decimal, genes=_genes_of(prior))
    options = _pick(arguments, "labels groupby reference_layer min_genes layer orthologs n_jobs")
    report = sl.pp.check(adata, prior, **options)
    print(report)
    return 0 if report.ok else 1


def demo(arguments: Namespace) -> None:
    """Label the bundled example."""
    from sclabel._cli.demo import run_demo

    run_demo(arguments.output, force=arguments.force)


def _pick(arguments: Namespace, names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names.split()}


def _inputs(arguments: Namespace) -> list[Path]:
    given = [getattr(arguments, name, None) for name in ("data", "markers", "corrections", "orthologs", "genes")]
    return [Path(path) for path in [*given, *getattr(arguments, "reference", [])] if path is not None]


def _check_labelling(arguments: Namespace) -> None:
    check_choice("the output's suffix", arguments.output.suffix.lower(), writing.SUFFIXES)
    writing.check_output(arguments.output, _inputs(arguments), writing.holds_labels, force=arguments.force)


def _open_for_labelling(arguments: Namespace, genes: Sequence[str] = ()) -> AnnData:
    whole = (arguments.command == "run" or reading.is_h5ad(arguments.output)) and not reading.is_h5ad(arguments.data)
    return reading.read_data(arguments.data, arguments.decimal, whole=whole, genes=genes)


def _genes_of(prior: Any) -> list[str]:
    """Return the genes of markers, a model, or one or more references."""
    if isinstance(prior, sl.Markers):
        return [gene for genes in prior.values() for gene in genes]
    parts = prior if isinstance(prior, list) else [prior]
    return [gene for part in parts if part is not None for gene in gene_names(part.var)]


def _write_labels(adata: AnnData, arguments: Namespace) -> None:
    writing.write_labels(adata, arguments.key_added, arguments.data, arguments.output)
    unknown = (adata.obs[arguments.key_added] == UNKNOWN).mean()
    print(f"Wrote {arguments.output}: {adata.n_obs:,} rows, {unknown:.1%} {UNKNOWN}.", file=sys.stderr)


def _with_references(arguments: Namespace) -> tuple[AnnData, Any, Any]:
    """Return the data, the references and their labels. A table on one side is turned to fit the other side."""
    if any(map(reading.is_table, arguments.reference)) and not reading.is_table(arguments.data):
        adata = _open_for_labelling(arguments)
        return adata, *_references(arguments, _genes_of(adata))
    reference, labels = _references(arguments)
    return _open_for_labelling(arguments, _genes_of(reference)), reference, labels


def _references(arguments: Namespace, genes: Sequence[str] = ()) -> tuple[Any, Any]:
    paths = arguments.reference
    references = [reading.read_data(path, arguments.decimal, genes=genes) for path in paths]
    labels = [arguments.labels] * len(paths)
    for at, (path, reference) in enumerate(zip(paths, references, strict=True)):
        if reading.is_table(path) and arguments.labels not in reference.obs:
            labels[at] = HEADINGS
            if not genes and reference.obs_names.nunique() > reference.n_vars:
                raise ValueError(
                    f"{path} has {reference.obs_names.nunique():,} headings, which would be its types, and only "
                    f"{reference.n_vars:,} rows, so it looks transposed. Give it a row for each gene."
                )
    if None in labels:
        columns = ", ".join(references[labels.index(None)].obs.columns) or "none"
        raise ValueError(f"--labels must name the reference's column of cell types. Its columns: {columns}.")
    return (references[0], labels[0]) if len(references) == 1 else (references, labels)


def _markers(path: Path, arguments: Namespace) -> sl.Markers:
    return sl.read_markers(path, **_pick(arguments, "species tissue type_column gene_column layout decimal"))


def _genes(arguments: Namespace) -> int | list[str] | None:
    if arguments.genes is None:
        return None
    return int(arguments.genes) if arguments.genes.isdecimal() else reading.read_genes(Path(arguments.genes))


def _method(arguments: Namespace, registry: Mapping[str, Any]) -> Any:
    method = arguments.method or "default"
    if not arguments.set:
        return method
    check_choice("--method", method, registry)
    options = {}
    for name, _, text in (setting.partition("=") for setting in arguments.set):
        try:
            options[name] = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except json.JSONDecodeError:
            options[name] = text
    return registry[method](**options)
