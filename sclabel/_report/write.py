"""Gathering what the page shows, and filling its template."""

import datetime
import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._labels.columns import MISSING, Groups
from sclabel._labels.groups import cross_counts
from sclabel._report import wording
from sclabel._report.cards import make_cards
from sclabel._report.cell_map import CellMap, figure_of, map_cells
from sclabel._report.colors import distinct_colors
from sclabel._report.expression import MOST_ROWS, look_at_genes
from sclabel._report.subject import Subject, find_subject
from sclabel._results.colors import UNKNOWN_COLOR
from sclabel._results.fingerprint import clustering_fingerprint
from sclabel._results.keys import has_labels
from sclabel._util.files import check_destination, replacing
from sclabel._util.options import check_choice
from sclabel._version import __version__

_STATUSES = {
    "Named": "#56b4e9",
    "Between types": "#e69f00",
    "Like no known type": "#882255",
    "Too few genes": UNKNOWN_COLOR,
    "Doublets": "#1c2430",
}
"""In the order of ``STATUSES``."""


def write_report(
    adata: AnnData,
    path: str | os.PathLike[str],
    key: str | None = None,
    groupby: str | None = None,
    sample_key: str | Literal[False] | None = None,
    *,
    title: str | None = None,
    basis: str | None = None,
    layer: str | None = None,
    n_jobs: int | None = None,
) -> None:
    """Write one HTML file in which a colleague without Python can read the labels and correct them.

    It opens from disk, with no network. :doc:`/report` shows what is in it, and how the corrections come back.
    `adata` is not changed.

    Parameters
    ----------
    adata
        Holds the labels and, for the genes, the expression. It may be backed.
    path
        The ``.html`` file to write.
    key
        A result, or a plain column of ``adata.obs`` with labels. By default the last result in ``obs``.
    groupby
        The column of clusters. By default the result's own, or one such as ``leiden``. Where there is none, each
        label gets a card.
    sample_key
        The column of samples. By default the one that the result used, or one such as ``sample``. ``False`` keeps
        samples out of the file.
    title
        The heading, such as the experiment's name.
    basis
        The embedding in ``adata.obsm`` for the map. By default a UMAP or t-SNE; where there is none, one is computed.
    layer
        The layer in which to look at genes, or ``"raw"``. By default the one that was labelled.
    n_jobs
        The number of threads. By default all usable cores.

    Examples
    --------
    >>> import sclabel as sl
    >>> query, reference, _ = sl.datasets.pbmc()
    >>> sl.tl.transfer(query, reference, "cell_type")
    >>> sl.write_report(query, "report.html")  # doctest: +SKIP
    """
    destination = Path(path).expanduser()
    check_choice("the report's suffix", destination.suffix.lower(), (".html", ".htm"))
    check_destination(destination)
    subject = find_subject(adata, key, groupby, sample_key)
    write_page(gather(subject, title=title, basis=basis, layer=layer, n_jobs=n_jobs), destination)


def gather(
    subject: Subject, *, title: str | None, basis: str | None = None, layer: str | None = None, n_jobs: int | None
) -> dict[str, Any]:
    """Return the template's variables."""
    genes = look_at_genes(subject, layer, n_jobs)
    cards, cell_map = make_cards(subject, genes.by_cluster, genes.suggest), map_cells(subject, basis, genes.cells)
    legends = {"label": _legend(subject.types, subject, subject.colors)}
    if has_labels(subject.adata, subject.key):
        legends["status"] = _legend(Groups(subject.status, list(_STATUSES)), subject, _STATUSES)
    if subject.samples is not None:
        legends["sample"] = _legend(subject.samples, subject, distinct_colors(subject.samples.names))
    label_of = pd.Series({card.cluster: card.label for card in cards})[subject.clusters.names]
    fingerprint = clustering_fingerprint(subject.adata, subject.groupby)
    paragraph, works = wording.methods(subject, has_terms=any(card.term for card in cards))
    data = {"clustering": fingerprint, "store": f"sclabel:{fingerprint}:{subject.key}:{subject.entry.get('run', 0)}"}
    return {
        "subject": subject,
        "title": title,
        "version": __version__,
        "date": datetime.date.today(),
        "source": wording.source_of(subject.origin),
        "n_cells": int(subject.counted.sum()),
        "fit": wording.judge_fit(subject),
        "legends": legends,
        "cards": cards,
        "clusters_of": {label: list(own.index) for label, own in label_of.groupby(label_of)},
        "map": cell_map,
        "dots": genes.dots,
        "composition": _composition(subject),
        "notes": wording.input_notes(subject) + genes.notes,
        "methods": paragraph,
        "works": works,
        "data": data | _map_data(subject, cell_map, legends),
    }


def write_page(variables: dict[str, Any], path: Path) -> None:
    """Fill the template. Everything is escaped but Bokeh's own script."""
    import jinja2
    from bokeh.resources import Resources

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sclabel._report", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {}  # Bokeh needs its keys in their own order.
    environment.filters |= {"percent": wording.percent, "counted": wording.counted, "number": "{:,}".format}
    library = Resources(mode="inline", minified=True, components=["bokeh"]).js_raw[0] if variables["map"] else ""
    page = environment.get_template("report.html").render(variables, library=library)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def holds_report(path: Path) -> bool:
    """Whether the file is one of these reports."""
    with path.open("rb") as file:
        return b'<meta name="generator" content="sclabel ' in file.read(1024)


def _legend(groups: Groups, subject: Subject, colors: dict[str, str]) -> list[dict[str, Any]]:
    codes = groups.codes[subject.counted]
    counts = np.bincount(codes[codes != MISSING], minlength=len(groups.names))
    return [{"name": name, "color": colors[name], "n": int(n)} for name, n in zip(groups.names, counts, strict=True)]


def _composition(subject: Subject) -> pd.DataFrame | None:
    """Return the largest samples x types, with the rarest types as one where they are too many."""
    if subject.samples is None:
        return None
    samples = Groups(np.where(subject.counted, subject.samples.codes, MISSING), subject.samples.names)
    table = pd.DataFrame(cross_counts(samples, subject.types)[:, :-1], samples.names, subject.types.names)
    table = table[table.sum(axis=1).rank(ascending=False, method="first") <= MOST_ROWS]
    if len(rarest := table.columns[MOST_ROWS:-1]):
        table.insert(MOST_ROWS, f"{len(rarest):,} rarer types", table[rarest].sum(axis=1))
    return table.drop(columns=rarest).loc[table.any(axis=1), table.any()]


def _map_data(subject: Subject, cell_map: CellMap | None, legends: dict[str, Any]) -> dict[str, Any]:
    if cell_map is None:
        return {}
    clusters = [{"name": name} for name in subject.clusters.names]
    return {"figure": figure_of(cell_map), "groups": legends | {"cluster": clusters}}
