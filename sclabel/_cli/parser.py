"""The commands and their arguments."""

import argparse
from pathlib import Path
from typing import NoReturn

import sclabel

_DATA = "an .h5ad file, a .zarr store, a 10x .h5 or .mtx file, a folder of samples, or a table of genes and clusters"
_TRANSFER_METHODS = "default, singler, seurat, cellid, singlecellnet, itclust, signacx or logistic"
_MARKER_METHODS = "default, gsva, ssgsea, gsea, ora, cibersort, metaneighbor, aucell, ucell or cellid"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"sclabel: error: {message}. See '{self.prog} --help'.\n")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands."""
    parser = _Parser(prog="sclabel", description=sclabel.__doc__)
    parser.add_argument("--version", action="version", version=f"sclabel {sclabel.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.add_argument("--debug", action="store_true", help="show the traceback of a failure")
        return subparser

    run = command("run", "Go from a count matrix to clusters, labels and a report.")
    run.add_argument("data", type=Path, help="Cell Ranger's output for one sample or many, or an .h5ad file")
    run.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where the four files go")
    _add_force(run)
    prior = run.add_mutually_exclusive_group()
    prior.add_argument("--reference", type=Path, nargs="+", default=[], help="label from references or a model")
    prior.add_argument("--markers", type=Path, help="label from a marker file (default: the built-in types)")
    _add_reference(run)
    _add_report(run)
    run.add_argument("--resolution", type=float, metavar="R", help="Leiden's: higher gives more clusters (default: 1)")
    run.add_argument("--no-integration", action="store_true", help="cluster without correcting for samples")
    run.add_argument("--key-added", metavar="KEY", help="the result's name (default: annotate, or transfer)")
    _add_method(run, "as for the command annotate or, with --reference, transfer")
    _add_markers(run)
    _add_genes(run)
    _add_batches(run)
    _add_pairing(run)
    _add_common(run)

    report = command("report", "Write the HTML report on labelled cells.")
    report.add_argument("data", type=Path, help="an .h5ad file or a .zarr store that holds the labels")
    report.add_argument("-o", "--output", type=Path, required=True, help="the .html file")
    _add_force(report)
    report.add_argument("--key", help="the result, or any column of labels (default: the last result)")
    _add_report(report)
    report.add_argument("--basis", help="the embedding in obsm (default: X_umap, or the like)")
    report.add_argument("--layer", help="the layer in which to look at genes (default: the one that was labelled)")
    _add_threads(report)

    transfer = command("transfer", "Label cells from a labelled reference or a saved model.")
    transfer.add_argument("data", type=Path, help=f"the cells to label: {_DATA}")
    transfer.add_argument("reference", type=Path, nargs="+", help="one or more references, or a model from 'fit'")
    _add_labelling(transfer, "transfer")
    _add_method(transfer, _TRANSFER_METHODS)
    _add_reference(transfer)
    _add_genes(transfer)
    _add_batches(transfer)
    _add_pairing(transfer)
    _add_common(transfer)

    annotate = command("annotate", "Label clusters or cells from the built-in cell types, or your own markers.")
    annotate.add_argument("data", type=Path, help=_DATA)
    annotate.add_argument(
        "markers", type=Path, nargs="?", help="a marker file, if any: GMT, JSON, Garnett, CSV, TSV or Excel"
    )
    _add_labelling(annotate, "annotate")
    _add_method(annotate, _MARKER_METHODS)
    _add_markers(annotate)
    _add_common(annotate)

    review = command("review", "Apply corrections to the labels of clusters, such as those that the report saves.")
    review.add_argument("data", type=Path, help="an .h5ad file or a .zarr store with the labels and the clusters")
    review.add_argument("corrections", type=Path, nargs="?", help="a CSV or Excel file with columns cluster and label")
    _add_labelling(review, "review")
    review.add_argument("--key", metavar="COLUMN", help="the labels to correct (default: the only result)")
    review.add_argument("--fill", action="store_true", help="name unknown clusters by the built-in type that fits")
    review.add_argument("--tissue", help="the tissue whose built-in types may be suggested")
    _add_common(review)

    fit = command("fit", "Fit a method to a reference, and save the model.")
    fit.add_argument("reference", type=Path, nargs="+", help="one or more references")
    fit.add_argument("-o", "--output", type=Path, required=True, help="the model file, such as pbmc.sclabel")
    _add_force(fit)
    fit.add_argument("--description", help="what the reference is; the model shows it")
    fit.add_argument("--citation", help="what users of the model should cite")
    fit.add_argument("--include-cells", action="store_true", help="save even a model that holds reference cells")
    _add_method(fit, _TRANSFER_METHODS)
    _add_reference(fit)
    _add_genes(fit)
    _add_common(fit)

    check = command("check", "Show what the input check sees. The status is 1 if the data would be refused.")
    check.add_argument("data", type=Path, help=_DATA)
    check.add_argument("prior", type=Path, nargs="?", help="a marker file, a reference or a model")
    check.add_argument("--groupby", metavar="COLUMN", help="the column of obs that holds the clusters")
    _add_reference(check)
    _add_pairing(check)
    _add_markers(check)
    _add_common(check)

    demo = command("demo", "Label the bundled blood cells both ways, print how right each was, and write a report.")
    demo.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("sclabel-demo.png"),
        help="the figure (default: %(default)s); the report goes beside it",
    )
    _add_force(demo)
    return parser


def _add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace the output even if sclabel did not write it")


def _add_labelling(parser: argparse.ArgumentParser, key: str) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="a .csv or .tsv of labels, or a new .h5ad with the result"
    )
    _add_force(parser)
    parser.add_argument("--groupby", metavar="COLUMN", help="label the clusters in this column of obs")
    parser.add_argument("--key-added", default=key, metavar="KEY", help="the result's name (default: %(default)s)")


def _add_batches(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch-key", metavar="COLUMN", help="adapt to each batch of the data on its own")


def _add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--groupby", metavar="COLUMN", help="the column of clusters (default: leiden, or the like)")
    samples = parser.add_mutually_exclusive_group()
    samples.add_argument("--sample-key", metavar="COLUMN", help="the column of samples (default: sample, or the like)")
    samples.add_argument(
        "--no-samples", action="store_const", const=False, dest="sample_key", help="keep samples out of the report"
    )
    parser.add_argument("--title", help="the report's heading")


def _add_method(parser: argparse.ArgumentParser, names: str) -> None:
    parser.add_argument("--method", help=names)
    parser.add_argument(
        "--set", action="append", default=[], metavar="OPTION=VALUE", help="one of the method's options; repeatable"
    )
    parser.add_argument("--rng", "--seed", type=int, default=0, help="the random seed (default: %(default)s)")


def _add_reference(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels", metavar="COLUMN", help="the reference's column of types; a table's column headings are its types"
    )


def _add_genes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--genes", metavar="N|FILE", help="a number of Pearson genes, or a file that lists genes")


def _add_pairing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reference-layer", metavar="LAYER", help="the reference's layer, or raw")
    parser.add_argument("--min-genes", type=int, metavar="N", help="the fewest shared genes to accept")


def _add_markers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--species", help="use the markers or built-in types of this species")
    parser.add_argument("--tissue", help="use the markers or built-in types of this tissue")
    parser.add_argument("--type-column", metavar="COLUMN", help="the marker table's column of types, if in doubt")
    parser.add_argument("--gene-column", metavar="COLUMN", help="the marker table's column of genes, if in doubt")
    parser.add_argument("--layout", help="columns, rows, gmt or gmx: how the marker file lists types, if in doubt")


def _add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--layer", help="the layer to read, or raw (default: X, unless it is scaled)")
    parser.add_argument("--orthologs", type=Path, metavar="FILE", help="a table of gene pairs, across species")
    parser.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark in tables, if in doubt")
    _add_threads(parser)


def _add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--n-jobs", type=int, metavar="N", help="threads (default: all usable cores)")
