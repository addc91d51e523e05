"""``sclabel run``: from a count matrix to a folder with the labels and the report."""

import contextlib
import hashlib
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._cli import reading, writing
from sclabel._cli.hdf5 import write_hdf5
from sclabel._inputs.expression import open_expression
from sclabel._labels.columns import obs_groups
from sclabel._report.cards import Card
from sclabel._report.subject import find_clusters, find_sample_column, find_subject
from sclabel._report.wording import counted
from sclabel._report.write import gather, holds_report, write_page
from sclabel._results.keys import check_key
from sclabel._util.files import replacing
from sclabel._util.messages import collect_messages, notify
from sclabel._util.options import check_range
from sclabel._workflows.cluster import RUN, cluster_and_embed
from sclabel._workflows.quality import QUALITY, flag_cells

_DATA, _CELLS, _CLUSTERS, _REPORT = _FILES = "labelled.h5ad", "cells.csv", "clusters.csv", "report.html"
_CHECKSUMS = "sclabel_tables"
"""An attribute of the h5ad file, by which a later run tells its own tables from those that somebody edited."""


def run_pipeline(
    arguments: Namespace, inputs: list[Path], open_job: Callable[[], tuple[AnnData, Callable[..., None]]]
) -> None:
    """Read, flag, cluster, label and write. `open_job` returns the data and the call that labels them."""
    start, key = time.perf_counter(), arguments.key_added

    def say(step: str) -> None:
        print(f"{time.perf_counter() - start:5.1f} s  {step}", file=sys.stderr, flush=True)

    if arguments.resolution is not None:
        check_range("--resolution", arguments.resolution, 0, above=True)
    with _drafts(arguments.output, inputs, force=arguments.force) as drafts, collect_messages():
        say(f"Reading {arguments.data}")
        adata, label = open_job()
        check_key(adata, key)
        groupby = _existing_clusters(adata, arguments)
        sample_key = arguments.sample_key or find_sample_column(adata)
        samples = obs_groups(adata, sample_key, "--sample-key").codes if sample_key else np.zeros(adata.n_obs, int)

        say(f"Checking the quality of {adata.n_obs:,} barcodes")
        expression = open_expression(adata, arguments.layer, arguments.n_jobs)
        rows = np.flatnonzero(flag_cells(adata, expression, samples))

        embed = "X_umap" not in adata.obsm
        if steps := ["clustering"] * (groupby is None) + ["mapping"] * embed:
            say(f"{' and '.join(steps).capitalize()} {len(rows):,} cells")
            reading.read_graph(arguments.data, adata)
            resolution = None if groupby else arguments.resolution or 1.0
            batches = None if arguments.no_integration else samples
            done = cluster_and_embed(
                adata, expression.cells(), rows, batches, resolution=resolution, embed=embed, seed=arguments.rng
            )
            adata.uns[RUN], groupby = {**adata.uns.get(RUN, {}), **done}, groupby or "leiden"

        say("Labelling")
        # A reference names each cell well. Markers need the average of a cluster.
        label(groupby=None if arguments.reference else groupby)

        say("Writing")
        subject = find_subject(adata, key, groupby, arguments.sample_key)
        page = gather(subject, title=arguments.title, layer=arguments.layer, n_jobs=arguments.n_jobs)
        write_page(page, drafts[_REPORT])
        leading = [name for name in (sample_key, QUALITY, groupby) if name]
        writing.write_table(writing.cell_table(adata, key, leading), drafts[_CELLS])
        writing.write_table(_cluster_table(page["cards"]), drafts[_CLUSTERS])
        writing.write_labels(adata, key, arguments.data, drafts[_DATA])
        checksums = " ".join(_checksum(drafts[name]) for name in (_CELLS, _CLUSTERS))
        write_hdf5(drafts[_DATA], "r+", lambda file: file.attrs.create(_CHECKSUMS, checksums))
    say(
        f"{counted(page['n_cells'], 'cell')}, {counted(len(subject.labels.label.names), 'type')}; "
        f"{sum(bool(card.flags) for card in page['cards'])} of {counted(len(page['cards']), 'cluster')} to look at. "
        f"Open {arguments.output / _REPORT}"
    )


def _existing_clusters(adata: AnnData, arguments: Namespace) -> str | None:
    groupby = arguments.groupby or find_clusters(adata)
    if groupby is not None:
        obs_groups(adata, groupby, "--groupby")
        if arguments.resolution is not None:
            raise ValueError(f"The data have clusters already, in obs[{groupby!r}]. Leave out --resolution.")
        if arguments.groupby is None:
            notify(f"Using the clusters in obs[{groupby!r}]. --groupby names another column.")
    return groupby


@contextlib.contextmanager
def _drafts(folder: Path, inputs: list[Path], *, force: bool) -> Iterator[dict[str, Path]]:
    """Yield a draft of each file. They take their places together at the end; after a failure, nothing new is left."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"The output {folder} is a file. Name a folder.")
    with contextlib.ExitStack() as stack:
        for parent in reversed([folder, *folder.parents]):
            if not parent.exists():
                parent.mkdir()
                stack.callback(_remove_if_empty, parent)
        is_own = {_DATA: writing.holds_labels, _REPORT: holds_report}
        for name in _FILES:
            writing.check_output(folder / name, inputs, is_own.get(name, _is_own_table), force=force)
        yield {name: stack.enter_context(replacing(folder / name)) for name in _FILES}


def _remove_if_empty(folder: Path) -> None:
    if not any(folder.iterdir()):
        folder.rmdir()


def _is_own_table(path: Path) -> bool:
    with contextlib.suppress(OSError), h5py.File(path.with_name(_DATA), "r") as file:
        return _checksum(path) in file.attrs.get(_CHECKSUMS, "").split()
    return False


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _cluster_table(cards: list[Card]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "cluster": card.cluster,
            "n_cells": card.n_cells,
            "label": card.label,
            "ontology_id": card.term,
            "confidence": card.confidence,
            "best": card.nearest,
            "runner_up": card.runner_up,
            "suggestion": card.suggestion,
            "flags": ", ".join(card.flags),
            "reason": card.reason,
            "supporting": ", ".join(card.genes.supporting),
            "missing": ", ".join(card.genes.missing),
            "contradicting": ", ".join(card.genes.contradicting),
            "top_genes": ", ".join(card.genes.top),
        }
        for card in cards
    )
