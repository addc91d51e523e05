"""Opening the files that commands are given, read-only and, where they are large, without loading them."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anndata as ad
import h5py

from sclabel._cli import samples
from sclabel._cli.expression_table import read_expression
from sclabel._model.io import holds_model
from sclabel._util.messages import notify, quoted
from sclabel._util.tables import read_rows

_READ_ERRORS = (OSError, EOFError, KeyError, ValueError, TypeError)
_MATRICES = re.compile(r"/(X|layers/[^/]+|raw/X)")
_NOT_NEEDED = re.compile(r"/(obsp|varp|varm|raw/varm)")
_SAMPLE_FILE = re.compile(r"([^.].*)\.(h5ad|(csv|tsv|txt)(\.gz|\.bz2)?)", re.IGNORECASE)
_METRICS = "metrics_summary.csv"
_OTHER_FORMATS = {
    r"\.(rds|rdata|rda|robj|qs2?|h5seurat)(\.gz)?": (
        "it holds an R object, which only R can open. There, export a Seurat object's counts as 10x files with "
        "DropletUtils::write10xCounts('counts', SeuratObject::LayerData(object, layer = 'counts')), or cells with "
        "their labels as h5ad with zellkonverter::writeH5AD(Seurat::as.SingleCellExperiment(object), 'data.h5ad')."
    ),
    r"\.loom(\.gz)?": "it is a loom file. Convert it with anndata.io.read_loom(path).write_h5ad('data.h5ad').",
    r"\.h5mu": "it is a MuData file. Save its RNA with mudata.read_h5mu(path).mod['rna'].write_h5ad('data.h5ad').",
    r"\.(tar(\.gz)?|tgz|h5(ad)?\.gz)": "it is packed. Unpack it, and give the file or folder that it holds.",
}


def is_table(path: Path) -> bool:
    """Whether the path is none of the formats that are made for expression."""
    return not (path.is_dir() or is_h5ad(path) or samples.is_matrix(path) or _other_format(path))


def is_h5ad(path: Path) -> bool:
    """Whether the path is named as an h5ad file."""
    return path.suffix.lower() == ".h5ad"


def holds_anndata(path: Path) -> bool:
    """Whether the path is an h5ad file or a zarr store, whose ``obs`` is the user's own."""
    return is_h5ad(path) or any((path / name).is_file() for name in (".zgroup", "zarr.json"))


def is_model(path: Path) -> bool:
    """Whether the path is a model by its content or, so that a damaged one is reported as such, by its name."""
    return path.suffix in (".sclabel", ".npz") or holds_model(path)


def read_data(path: Path, decimal: str | None = None, *, whole: bool = False, genes: Sequence[str] = ()) -> ad.AnnData:
    """Open expression data. The matrices of h5ad and zarr stay on disk, unless `whole`.

    Cell Ranger's matrices and folders of samples get ``obs["sample"]``. `genes`, which are those of the markers or the
    reference, tell which way round a table is.
    """
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(Observation|Variable) names are not unique")
            if holds_anndata(path):
                return _read_anndata(path, whole=whole)
            if path.is_dir():
                return _read_folder(path, decimal, genes)
            if samples.is_matrix(path):
                return samples.join_samples({samples.sample_name(path.absolute()): samples.read_matrix(path)})
            if advice := _other_format(path):
                raise ValueError(advice)
            return read_expression(path, decimal, genes)
    except _READ_ERRORS as error:
        raise ValueError(f"Cannot read {path}: {str(error).replace('`decimal=', '`--decimal ')}") from error


def read_graph(path: Path, adata: ad.AnnData) -> None:
    """Add the neighbours' graph of an h5ad file, which `read_data` leaves on disk, if it has one."""
    if is_h5ad(path):
        with h5py.File(path, "r") as file:
            if "obsp/connectivities" in file:
                adata.obsp["connectivities"] = ad.io.read_elem(file["obsp/connectivities"])


def read_genes(path: Path) -> list[str]:
    """Read the first cell of each row."""
    return [row[0] for row in read_rows(path) if row[0]]


def _other_format(path: Path) -> str | None:
    """Return what to do with a file of a format that is not read."""
    return next(
        (advice for ending, advice in _OTHER_FORMATS.items() if re.search(f"{ending}$", path.name.lower())), None
    )


def _read_anndata(path: Path, *, whole: bool) -> ad.AnnData:
    if is_h5ad(path):
        file = h5py.File(path, "r")
        return _read_lazily(file) if "encoding-type" in file.attrs else ad.read_h5ad(path, backed="r")
    import zarr

    for kind, parts in (("SpatialData", "tables"), ("MuData", "mod")):
        if found := [part for part in sorted((path / parts).glob("*")) if holds_anndata(part)]:
            raise ValueError(f"it is a {kind} store. Give the part that holds the cells' RNA: {quoted(found)}.")
    return ad.read_zarr(path) if whole else _read_lazily(zarr.open_group(path, mode="r"))


def _read_folder(folder: Path, decimal: str | None, genes: Sequence[str]) -> ad.AnnData:
    """Read every sample: Cell Ranger's matrices or, where there are none, each h5ad file or table."""
    files = samples.find_samples(folder)
    others = [path for path in sorted(folder.iterdir()) if _SAMPLE_FILE.fullmatch(path.name)]
    if not files:
        names = [_SAMPLE_FILE.sub(r"\1", path.name) for path in others]
        files = {name if names.count(name) == 1 else path.name: path for name, path in zip(names, others, strict=True)}
    elif unread := [path.name for path in others if not samples.lists_names(path) and path.name != _METRICS]:
        notify(f"Read the matrices in {folder}, and not {quoted(unread)}.")
    if not files:
        held = sorted(path.name for path in folder.iterdir())
        advice = [f" As for {name}: {advice}" for name in held if (advice := _other_format(Path(name)))]
        raise ValueError(
            f"it has no .mtx, .h5 or .h5ad file, and no table. It holds {quoted(held)}.{''.join(advice[:1])}"
        )
    parts = {}
    for name, path in files.items():
        try:
            if samples.is_matrix(path):
                parts[name] = samples.read_matrix(path)
            else:
                parts[name] = ad.read_h5ad(path) if is_h5ad(path) else read_expression(path, decimal, genes)
        except _READ_ERRORS as error:
            raise ValueError(f"in {path.relative_to(folder)}, {error}") from error
    return samples.join_samples(parts)


def _read_lazily(store: Any) -> ad.AnnData:
    def read(default: Any, name: str, element: Any, *, iospec: Any) -> Any:
        name = "/" + name.strip("/")
        if _MATRICES.fullmatch(name) and iospec.encoding_type in ("array", "csr_matrix", "csc_matrix"):
            return element if iospec.encoding_type == "array" else ad.io.sparse_dataset(element)
        return {} if _NOT_NEEDED.fullmatch(name) else default(element)

    return ad.experimental.read_dispatched(store, read)
