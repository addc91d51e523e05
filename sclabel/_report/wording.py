"""The report's sentences on the run: whether the reference fits, what was done to the input, and the methods."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from sclabel._labels.columns import obs_column
from sclabel._report.subject import Subject
from sclabel._workflows import quality
from sclabel._workflows.builtin import FEW_GENES, METHOD
from sclabel._workflows.cluster import RUN

_SOME, _MOST = 0.15, 0.5
"""Shares of the cells."""
_PUBLISHED = {
    "aucell": ("AUCell", "Aibar et al. 2017, Nature Methods 14:1083"),
    "cellid": ("CelliD", "Cortal et al. 2021, Nature Biotechnology 39:1095"),
    "celltypist": ("CellTypist", "Domínguez Conde et al. 2022, Science 376:eabl5197"),
    "cibersort": ("CIBERSORT", "Newman et al. 2015, Nature Methods 12:453"),
    "gsea": ("GSEA", "Subramanian et al. 2005, PNAS 102:15545"),
    "gsva": ("GSVA", "Hänzelmann et al. 2013, BMC Bioinformatics 14:7"),
    "itclust": ("ItClust", "Hu et al. 2020, Nature Machine Intelligence 2:607"),
    "metaneighbor": ("MetaNeighbor", "Crow et al. 2018, Nature Communications 9:884"),
    "seurat": ("Seurat's label transfer", "Stuart et al. 2019, Cell 177:1888"),
    "signacx": ("SignacX", "Chamberlain et al. 2023"),
    "singlecellnet": ("SingleCellNet", "Tan and Cahan 2019, Cell Systems 9:207"),
    "singler": ("SingleR", "Aran et al. 2019, Nature Immunology 20:163"),
    "ssgsea": ("ssGSEA", "Barbie et al. 2009, Nature 462:108"),
    "ucell": ("UCell", "Andreatta and Carmona 2021, Computational and Structural Biotechnology Journal 19:3796"),
}
_OTHERS = {"default": "its default method", "logistic": "logistic regression", "ora": "over-representation analysis"}


class Verdict(NamedTuple):
    """Whether the source of the names suits the cells."""

    level: Literal["good", "warn", "bad", "none"]
    title: str
    text: str


def percent(share: float) -> str:
    """Round a share, but never to none or all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def counted(n: int, noun: str) -> str:
    """Return a number with its noun, as in "1 cell" and "2,000 cells"."""
    return f"{n:,} {noun}{'s' * int(n != 1)}"


def source_of(entry: Mapping[str, Any]) -> str:
    """Say where the names came from, or nothing if that is not recorded."""
    if "reference" in entry:
        return "from a labelled reference"
    if entry.get("method") == METHOD:
        return "from sclabel's built-in cell types"
    return "from marker genes" if "genes" in entry else ""


def judge_fit(subject: Subject) -> Verdict:
    """Say whether the reference, the tissue or the markers fit."""
    entry, labels = subject.origin, subject.labels
    if "fit" in entry:
        share = entry["fit"]["novel_share"]
        if "problem" in entry["fit"]:
            return Verdict(
                "bad", "The reference does not fit", _capitalised(entry["fit"]["problem"].split(": ", 1)[-1])
            )
        text = f"{percent(1 - share)} of the cells resemble one of its {counted(len(entry['types']), 'type')}."
        if share >= _SOME:
            return Verdict("warn", "The reference fits in part", f"{text} It may lack types that these data have.")
        return Verdict("good", "The reference fits", text)
    if "genes" not in entry or "reference" in entry or entry["method"] not in ("default", METHOD):
        return Verdict("none", "The fit was not tested", "A name may be only the nearest of the types on offer.")
    found, lost = entry["genes"]["n_matched"], entry["genes"]["n_lost"]
    unnamed = np.mean(labels.label.codes[subject.counted] < 0)
    text = f"{found:,} of the {found + lost:,} marker genes were measured."
    what = "The markers"
    lacks_genes = lost > found
    if entry["method"] == METHOD:  # Most of their genes are of other tissues, and need not be there.
        what, text, lacks_genes = "The built-in types", _tissue(entry), entry["block_genes"][0] < FEW_GENES
        text += f" With only {entry['block_genes'][0]:,} genes, names are less sure." * int(lacks_genes)
    if unnamed > _MOST:
        return Verdict("bad", f"{what} do not fit", f"{text} Most cells match no one type.")
    if unnamed >= _SOME or lacks_genes:
        return Verdict("warn", f"{what} fit in part", text)
    return Verdict("good", f"{what} fit", text)


def input_notes(subject: Subject) -> list[str]:
    """List what sclabel did to the input."""
    entry, adata = subject.origin, subject.adata
    if "genes" not in entry:
        return [f"The labels were read as they stand from the column “{subject.key}”."]
    genes, run = entry["genes"], adata.uns.get(RUN, {})
    notes = [f"Read {entry['scale']} from the matrix {entry['matrix'].removeprefix('adata.')}, and left it as it was."]
    if n_empty := entry.get("n_empty_droplets"):
        notes.append(
            f"Found {counted(n_empty, 'empty droplet')}. The {np.sum(~subject.counted):,} barcodes with too few genes "
            "for a name stay in the data, but are not counted in this report."
        )
    elif n_shallow := int(subject.labels.too_few_genes.sum()):
        notes.append(f"Left {counted(n_shallow, 'cell')} unnamed for having too few genes.")
    if quality.QUALITY in adata.obs.columns:
        flags = obs_column(adata, quality.QUALITY, "key").value_counts()
        mito = f" and {flags.get('high_mito', 0):,} for much mitochondrial RNA" * ("pct_counts_mt" in adata.obs.columns)
        notes.append(f"Flagged {counted(flags.get('low_genes', 0), 'cell')} for few genes{mito}, and dropped none.")
    if entry.get("n_non_rna"):
        notes.append(f"Left out {counted(entry['n_non_rna'], 'feature')} other than RNA, such as antibodies.")
    if len(blocks := entry.get("block_cells", ())) > 1:
        notes.append(f"Labelled {len(blocks)} blocks of cells apart, since they were measured on different genes.")
    whose = "the reference's" if "reference" in entry else "the marker"
    notes.append(f"Found {genes['n_matched']:,} of {whose} genes in the data; {genes['n_lost']:,} were absent.")
    if batches := entry.get("params", {}).get("batch_key") or entry.get("samples"):
        notes.append(f"Adapted to samples apart, going by “{batches}”.")
    if "leiden" in run and subject.groupby == "leiden":
        notes.append(f"Found {counted(len(subject.clusters.names), 'cluster')}.")
        if "harmony" in run:
            notes[-1] += " Clusters and map are corrected for differences between samples."
        elif subject.samples is not None and "pca" in run:
            notes[-1] += " Clusters and map are not corrected for differences between samples."
    elif subject.has_clusters:
        notes.append(f"Took the clusters from the column “{subject.groupby}”.")
    return notes


def methods(subject: Subject, *, has_terms: bool) -> tuple[str, list[str]]:
    """Return a paragraph for a paper, and the works that it cites."""
    entry, run = subject.origin, subject.adata.uns.get(RUN, {})
    works: list[str] = []

    def cite(work: str) -> str:
        works.append(work)
        return work.split(", ")[0]

    if not entry:
        return "The labels carry no record of how they were made.", works
    said = []
    if quality.QUALITY in subject.adata.obs.columns:
        mito = f", or as far above it in mitochondrial share and over {quality.LEAST_MITO}%,"
        said.append(
            f"Cells more than {quality.MADS} scaled median absolute deviations below their sample's median in log "
            f"detected genes{mito * ('pct_counts_mt' in subject.adata.obs.columns)} were flagged and kept."
        )
    if "pca" in run and "neighbors" in run:
        said.append(
            f"Following scanpy's workflow ({cite('Wolf et al. 2018, Genome Biology 19:15')}), expression was "
            f"normalised to 10,000 per cell and log-transformed, and the {run['pca']['n_genes']:,} most variable genes "
            f"were scaled and reduced to {run['pca']['n_comps']} principal components."
        )
    if "harmony" in run:
        harmony = cite("Korsunsky et al. 2019, Nature Methods 16:1289")
        said.append(f"These were corrected for sample with sclabel's implementation of Harmony ({harmony}).")
    graph = f"a graph of {run['neighbors']['n_neighbors']} nearest neighbours" if "neighbors" in run else "their graph"
    if "leiden" in run and subject.groupby == "leiden":
        said.append(
            f"Cells were clustered on {graph} with the Leiden algorithm at resolution "
            f"{run['leiden']['resolution']:g} ({cite('Traag et al. 2019, Scientific Reports 9:5233')})."
        )
    if "umap" in run:
        said.append(f"They were embedded with UMAP ({cite('McInnes et al. 2018, arXiv:1802.03426')}).")

    method, versions = entry["method"], dict(entry.get("versions", {}))
    how = f", using {_OTHERS.get(method, f'the method “{method}”')}" * (method != METHOD)
    if method in _PUBLISHED:
        how = f", using its implementation of {_PUBLISHED[method][0]} ({cite(_PUBLISHED[method][1])})"
    source = source_of(entry)
    if reference := entry.get("reference"):
        about = "; ".join(filter(None, [reference.get("description"), reference.get("citation")]))
        n_rows = int(np.sum(reference.get("type_sizes", 0)))  # A CellTypist model does not record them.
        rows = f"{counted(n_rows, 'profile' if reference.get('bulk') else 'cell')} in " * (n_rows > 0)
        source += f" of {rows}{counted(len(entry['types']), 'type')}" + f" ({about})" * bool(about)
    elif method == METHOD:
        source = f"from its built-in {entry['species']} marker genes" + _for_tissues(entry["tissues"])
    elif source:
        source += f" for {counted(len(entry['types']), 'type')}"
    unit = "Clusters" if "groupby" in entry else "Cells"
    said.append(f"{unit} were labelled with sclabel {versions.pop('sclabel', '')} {source}".strip() + f"{how}.")
    if n_edited := int(subject.is_edited.sum()):
        said.append(f"The labels of {counted(n_edited, 'cell')} were then changed in review.")
    n_cells = int(subject.counted.sum())
    n_named = int(np.sum(subject.labels.label.codes[subject.counted] >= 0))
    said.append(
        f"Of {counted(n_cells, 'cell')}, {n_named:,} ({percent(n_named / n_cells)}) received one of "
        f"{counted(len(subject.labels.label.names), 'label')}"
        + ", and the rest were left Unknown" * (n_named < n_cells)
        + "."
    )
    if has_terms:
        ontology = cite("Diehl et al. 2016, Journal of Biomedical Semantics 7:44")
        said.append(f"Labels were matched to the Cell Ontology ({ontology}).")
    if versions:
        said.append(f"The analysis used {', '.join(f'{name} {number}' for name, number in sorted(versions.items()))}.")
    return " ".join(said), works


def _tissue(entry: Mapping[str, Any]) -> str:
    tissues = ", ".join(entry["tissues"]) or "not told by these cells, as is usual for blood"
    return f"Species: {entry['species']}. Tissue: {tissues}."


def _for_tissues(tissues: Sequence[str]) -> str:
    return f" for {', '.join(tissues)}" if len(tissues) else ""


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
