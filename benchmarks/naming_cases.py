"""Cluster means with known types, for fitting and judging the built-in types. The terms are model-labelled."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from cellxgene_ontology_guide.ontology_parser import OntologyParser

from sclabel._inputs.builtin import match_builtin, species_of
from sclabel._inputs.expression import open_expression
from sclabel._kernels.group_stats import group_means
from sclabel._markers.builtin.tables import cell_types, gene_positions
from sclabel._matrix.cells import Cells
from sclabel._scorers.builtin.method import TypeGenes
from sclabel._scorers.builtin.naming import inflation_of
from sclabel._scorers.builtin.pools import KMeansPools
from sclabel._scorers.builtin.tree import Tree

CELL_FILES = {
    "10x Genomics": "pbmc3k pbmc_3chemistries",
    "Kang 2018": "kang_ctrl kang_stim",
    "Zheng 2017": "zheng_sorted",
    "Swanson 2021": "pbmc_teaseq",
    "van Galen 2019": "marrow_vangalen",
    "Wu 2021": "breast_wu",
    "Eraslan 2022": "breast_nuclei breast_cells",
    "colorectal cancer": "crc_scmetalink",
    "Li 2017": "colon_li",
    "Yao 2021": "cortex_yao_classes",
    "Codeluppi 2018": "cortex_osmfish",
    "Wang 2018": "cortex_starmap_v1",
    "Eng 2019": "cortex_seqfish_plus",
    "Moffitt 2018": "hypothalamus_merfish_mouse1",
    "Baron 2016": "pancreas_baron_mouse",
    "Segerstolpe 2016": "pancreas_segerstolpe_2k",
    "Tasic 2016": "interneurons_tasic",
}
UNSEEN_FILES = {
    "Ding 2020": "ding_celseq2 ding_dropseq ding_indrops",
    "Haber 2017": "intestine_haber_a",
    "Villani 2017": "villani_dc",
    "Marques 2016": "oligo_marques_forebrain",
    "Xin 2016": "pancreas_xin",
    "Zeisel 2015": "interneurons_zeisel",
    "Sade-Feldman 2018": "til_sadefeldman_a",
}
"""Nothing is fitted to these."""
SHARED_TYPES = {
    "CD4 T cell": "CD4 T",
    "CD8 T cell": "CD8 T; CTL; Exhausted Cd8+ cells; Exhausted/HS Cd8+ cells",
    "B cell": "B; B cell",
    "NK cell": "NK; NK cells",
    "Classical monocyte": "CD14 Mono",
    "Non-classical monocyte": "CD16 Mono",
    "Dendritic cell": "DC; cDC",
    "Plasmacytoid dendritic cell": "pDC",
    "Platelet": "Platelet",
    "Blood progenitor": "HSPC; Prog",
    "Monocyte": "Mono",
    "T cell": "T; T cell; Memory T-cells",
    "Erythroid cell": "lateEry",
    "Granulocyte-monocyte progenitor": "GMP",
    "Haematopoietic stem cell": "HSC",
    "Pro-B cell": "ProB",
    "Plasma cell": "Plasma",
    "Fibroblast": "Fibroblast",
    "Mural cell": "Perivascular; Pericytes; mural",
    "Endothelial cell": "Endothelial; Endothelial cells; endothelial",
    "Mononuclear phagocyte": "Mono Macro; Monocytes",
    "Epithelial cell": "Malignant; Epithelial; Epithelial cells",
    "T or NK cell": "T NK",
    "Adipocyte": "Adipocyte",
    "Mast cell": "Mast",
    "Glial cell": "Glia",
    "Excitatory neuron": "excitatory; L4; L5; L6; L2/3",
    "Inhibitory neuron": "inhibitory; Vip/Sncg",
    "Astrocyte": "astrocyte",
    "Oligodendrocyte": "oligodendrocyte; mature oligodendrocyte; MFOL1; MFOL2; MOL1; MOL2; MOL3; MOL4; MOL5",
    "Oligodendrocyte precursor": "OPC",
    "Microglia": "microglia",
    "Ependymal cell": "ependymal",
    "Pvalb interneuron": "Pvalb",
    "Sst interneuron": "Sst",
    "Vip interneuron": "Vip",
    "Lamp5 interneuron": "Lamp5; Lamp5/Ndnf",
    "Alpha cell": "alpha",
    "Beta cell": "beta",
    "Delta cell": "delta",
    "PP cell": "gamma",
    "Pancreatic ductal cell": "ductal",
    "Pancreatic stellate cell": "stellate",
    "Macrophage": "macrophage",
    "Schwann cell": "schwann",
    "Regulatory T cell": "Regulatory T-cells",
    "Intestinal stem cell": "Stem",
    "Enterocyte": "Enterocyte.Mature.Proximal; Enterocyte.Mature.Distal; Enterocyte.Immature.Proximal",
    "Intestinal goblet cell": "Goblet",
    "Paneth cell": "Paneth",
    "Tuft cell": "Tuft",
    "Enteroendocrine cell": "Endocrine",
}


TOO_BROAD = ("Immune cell", "T or NK cell", "Granulocyte", "Epithelial cell", "Glial cell")
"""To share only one of these with the truth is a wrong name."""


@dataclass(frozen=True)
class Case:
    """The profiles of one data set, on the built-in types' genes."""

    name: str
    study: str
    kind: str
    tree: Tree
    means: np.ndarray
    own_inflations: np.ndarray
    """Each profile's `inflation_of`, as a query of its own."""
    inflation: float
    terms: np.ndarray
    """Each profile's true term, or an empty string if it is not judged."""
    sizes: np.ndarray | None = None
    """The cells behind each profile, if these are pools."""


@functools.cache
def _lineage(term: str) -> frozenset[str]:
    return frozenset(_ontology().get_term_ancestors(term, include_self=True))


_ontology = functools.cache(OntologyParser)


@functools.cache
def verdicts(truth: str) -> pd.DataFrame:
    """Return how each type, and last no type, does as the name for a true term.

    The same term scores 1, a finer one 0.75, and another of the same lineage 0.5. A name is right if it is the truth,
    finer or broader, and wrong if it is neither right nor of that lineage. The tree's parents count as ancestors.
    """
    types = cell_types()
    above: dict[str | None, frozenset[str]] = {None: frozenset()}
    for kind in types:
        above[kind.name] = above[kind.parent] | _lineage(kind.ontology_id)
    # The truth is also a kind of whatever the tree puts above it.
    broader = _lineage(truth).union(*(above[kind.name] for kind in types if kind.ontology_id in _lineage(truth)))
    lineages = broader & {kind.ontology_id for kind in types if kind.name not in TOO_BROAD}
    same = np.array([kind.ontology_id == truth for kind in types] + [False])
    finer = np.array([truth in above[kind.name] for kind in types] + [False])
    coarser = np.array([kind.ontology_id in broader for kind in types] + [False])
    related = np.array([bool(above[kind.name] & lineages) for kind in types] + [False])
    named = np.arange(len(same)) < len(types)
    return pd.DataFrame(
        {
            "agreement": np.select([same, finer, related], [1, 0.75, 0.5], 0),
            "wrong": named & ~(finer | coarser | related),
            "right": finer | coarser,
            "hit": finer,
            # What the fit gains by giving its chance to this name.
            "worth": np.select(
                [same, finer, related & coarser, related, coarser | ~named], [1, 0.75, 0.25, 0.05, 0.03], 0.002
            ),
        }
    )


def cluster_files(data: Path) -> Iterator[tuple[str, str, ad.AnnData]]:
    """Yield the name, study and cluster means of each data set, with the truth in ``obs["term"]``."""
    for row in pd.read_table(data / "naming/index.tsv").itertuples():
        means = pd.read_table(data / f"naming/{row.name}/expression.tsv.gz", index_col=0, keep_default_na=False).T
        gold = pd.read_table(data / f"naming/{row.name}/gold.tsv", index_col=0, keep_default_na=False).loc[means.index]
        obs = pd.DataFrame({"term": np.where(gold["doubt"] == "", gold["cl_id"], "")}, index=means.index)
        yield row.name, row.study, ad.AnnData(means, obs=obs)


def cell_files(data: Path, files: dict[str, str]) -> Iterator[tuple[str, str, ad.AnnData]]:
    """Yield the same for files of cells."""
    ids = {kind.name: kind.ontology_id for kind in cell_types()}
    terms = {label: ids[name] for name, labels in SHARED_TYPES.items() for label in labels.split("; ")}
    for study, names in files.items():
        for name in names.split():
            adata = ad.read_h5ad(data / f"cells/{name}.h5ad")
            adata.obs["term"] = [terms.get(label, "") for label in adata.obs["shared_type"]]
            yield name, study, adata


def cases(data: Path) -> Iterator[Case]:
    """Yield the clusters and, of each file of cells, the means of its types and one pooling."""
    for name, study, adata in cluster_files(data):
        rows, genes = _opened(adata)
        yield _case(name, study, "clusters", genes, rows.dense(), adata.obs["term"].to_numpy())
    for name, study, adata in cell_files(data, CELL_FILES):
        rows, genes = _opened(adata)
        codes, labels = pd.factorize(adata.obs["shared_type"])
        terms = adata.obs["term"].groupby(codes).first().loc[0:].to_numpy(dtype=object)
        # Kang's platelets look like doublets.
        terms = np.where((labels == "Platelet") & (study == "Kang 2018"), "", terms)
        yield _case(name, study, "types of cells", genes, group_means(rows, codes, len(labels)), terms)

        markers = rows.select(genes.columns).on("linear", np.float32).sparse()
        pools = KMeansPools.of(markers, np.random.default_rng(0))[0]
        codes = pd.factorize(KMeansPools(pools.axes, pools.centres[:1]).membership(markers).indices)[0]
        shares = pd.crosstab(codes, adata.obs["term"].to_numpy(), normalize="index")
        terms = np.where(shares.max(axis=1) > 2 / 3, shares.idxmax(axis=1), "")
        yield _case(name, study, "pools", genes, group_means(rows, codes, len(shares)), terms, np.bincount(codes))


def _opened(adata: ad.AnnData) -> tuple[Cells, TypeGenes]:
    expression = open_expression(adata, None, 1)
    species = species_of(expression, None)
    rows = match_builtin(expression, species, None).cells.on("linear")
    return rows, TypeGenes.of(species, gene_positions(rows.genes, species), rows.n_genes)


def _case(
    name: str,
    study: str,
    kind: str,
    genes: TypeGenes,
    means: np.ndarray,
    terms: np.ndarray,
    sizes: np.ndarray | None = None,
) -> Case:
    own, inflation = np.array([inflation_of(row) for row in means]), inflation_of(np.average(means, 0, sizes))
    return Case(name, study, kind, genes.tree, means[:, genes.columns], own, inflation, terms, sizes)
