"""Cell Ranger's matrices, as it writes them and as GEO serves them, and folders that hold several samples."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import anndata as ad
import h5py
import pandas as pd
from scipy.sparse import csr_matrix

from sclabel._util.messages import notify, quoted, warn

SAMPLE = "sample"
"""The column of ``obs`` that names each cell's sample."""

_DEEPEST = 5
"""From a folder of runs to ``RUN/outs/per_sample_outs/SAMPLE/count/MATRIX``."""
_PER_SAMPLE = "per_sample_outs"
"""Where ``cellranger multi`` puts its samples. What lies beside it is the same cells, pooled."""
_FOLDERS_WITHOUT_MEANING = {"outs", _PER_SAMPLE, "count"}
_NOT_OUTPUT = re.compile(r"\..*|(SC|SPATIAL)_\w+_CS")
"""Hidden files, and Cell Ranger's working folder."""
_MATRIX = re.compile(r"(.*)\.(mtx(\.gz|\.bz2)?|h5)", re.IGNORECASE)
_NAMES = re.compile(r"(.*)(barcodes|features|genes)(.*)\.(tsv|txt)(\.gz|\.bz2)?", re.IGNORECASE)
_STAGE = re.compile(
    r"(?<![a-z])((sample_)?(raw|filtered)_(feature|gene|probe)_bc(_matrices|_matrix)?(_h5)?|raw|filtered|matrix)(?![a-z])",
    re.IGNORECASE,
)
_COUNTS = re.compile(r"(?<![a-z])(matrix|counts?|sparse|umis?)(?![a-z])", re.IGNORECASE)
_RAW = re.compile(r"(?<![a-z])raw(?![a-z])", re.IGNORECASE)
_SEPARATORS = "_-. "
_FEWEST_SHARED = 0.5
"""Samples that share less of the shortest gene list are of different species, or name their genes differently."""


def is_matrix(path: Path) -> bool:
    """Whether the path is named as one of Cell Ranger's matrices."""
    return bool(_MATRIX.fullmatch(path.name))


def lists_names(path: Path) -> bool:
    """Whether the path is named as a matrix's barcodes or features."""
    return bool(_NAMES.fullmatch(path.name))


def find_samples(folder: Path) -> dict[str, Path]:
    """Return one matrix for each sample in and below a folder: the filtered before the raw, and .h5 before .mtx."""
    candidates: dict[str, list[Path]] = {}
    for matrix in _matrices(folder, _DEEPEST):
        candidates.setdefault(sample_name(matrix.relative_to(folder)) or sample_name(matrix.absolute()), []).append(
            matrix
        )

    def drawbacks(matrix: Path) -> tuple[bool, bool, int]:
        place = matrix.relative_to(folder).as_posix()
        return bool(_RAW.search(place)), matrix.suffix.lower() != ".h5", -place.lower().count("filtered")

    chosen = {name: min(matrices, key=drawbacks) for name, matrices in candidates.items()}
    if len(chosen) == 1 and len(*candidates.values()) > 1:
        notify(f"Read {min(chosen.values())}, of the matrices in {folder}.")
    return chosen


def sample_name(matrix: Path) -> str:
    """Return what is left of a path without the words that Cell Ranger puts in all of them.

    Of an absolute path, only the last part that has something left counts.
    """
    parts = [*matrix.parts[bool(matrix.anchor) : -1], _MATRIX.sub(r"\1", matrix.name)]
    words = [_STAGE.sub("", part).strip(_SEPARATORS) for part in parts if part not in _FOLDERS_WITHOUT_MEANING]
    words = [word for word in words if word]
    return "_".join(words[-1:] if matrix.anchor else words)


def read_matrix(matrix: Path) -> ad.AnnData:
    """Read an .h5 file, or an .mtx file with its barcodes and genes. Features other than genes stay in."""
    if matrix.suffix.lower() != ".h5":
        return _read_mtx(matrix)
    import scanpy as sc

    if not _holds_counts(matrix):
        raise ValueError(
            "it holds no Cell Ranger matrix. Give filtered_feature_bc_matrix.h5, or name an AnnData .h5ad."
        )
    return getattr(sc, "io", sc).read_10x_h5(matrix, gex_only=False)  # scanpy 1.13 moved its readers.


def join_samples(samples: Mapping[str, ad.AnnData]) -> ad.AnnData:
    """Return all cells, on the genes that all samples have. Barcodes that recur make every name end in its sample's."""
    parts = list(samples.values())
    if len(parts) == 1:
        if SAMPLE not in parts[0].obs:
            parts[0].obs[SAMPLE] = pd.Categorical([*samples]).repeat(parts[0].n_obs)
        return parts[0]
    by_id = all("gene_ids" in part.var for part in parts)
    for part in parts:
        names = pd.Series(part.var["gene_ids"] if by_id else part.var_names).astype(str).reset_index(drop=True)
        part.var["_name"] = part.var_names
        part.var_names = pd.Index(names + "/" + names.groupby(names).cumcount().astype(str)).rename(None)
    recur = not parts[0].obs_names.append([part.obs_names for part in parts[1:]]).is_unique
    joined = ad.concat(samples, label=SAMPLE, index_unique="-" if recur else None, merge="first")
    joined.var_names = pd.Index(joined.var.pop("_name")).rename(None)
    sizes = {name: part.n_vars for name, part in samples.items()}
    if joined.n_vars < _FEWEST_SHARED * min(sizes.values()):
        raise ValueError(
            f"its samples ({quoted(samples)}) share only {joined.n_vars:,} of their {min(sizes.values()):,} or more "
            "genes, as if from different species. Label each sample on its own."
        )
    on_shared = f", on the {joined.n_vars:,} genes that all have" * (joined.n_vars < max(sizes.values()))
    notify(f"Read {len(samples):,} samples{on_shared}: {quoted(samples)}.")
    return joined


def _matrices(folder: Path, depth: int) -> Iterator[Path]:
    inside = sorted(path for path in folder.iterdir() if not _NOT_OUTPUT.fullmatch(path.name))
    inside = [path for path in inside if path.name == _PER_SAMPLE] or inside
    matrices = [path for path in inside if not path.is_dir() and is_matrix(path)]
    yield from (path for path in matrices if path.suffix.lower() != ".h5" or _holds_counts(path))
    if matrices:
        claimed = {sample for path in matrices for sample in _samples_of(path)}
        if left := [path.name for sample, path in _name_files(folder, "barcodes").items() if sample not in claimed]:
            warn(f"There is no matrix for {quoted(left)} in {folder}, so those cells are left out.")
    for path in inside:
        if depth and path.is_dir():
            yield from _matrices(path, depth - 1)


def _holds_counts(path: Path) -> bool:
    """Whether an .h5 file is a matrix, unlike ``molecule_info.h5``."""
    try:
        with h5py.File(path, "r") as file:
            return any(
                isinstance(group, h5py.Group) and {"barcodes", "indptr"} <= set(group) for group in file.values()
            )
    except OSError as error:
        raise ValueError(f"{path.name} is damaged, cut short or not HDF5 ({error}). Download it again.") from None


def _read_mtx(matrix: Path) -> ad.AnnData:
    """Read the three files, packed or not. scanpy's reader wants Cell Ranger 2's plain, and later ones packed."""
    from scipy.io import mmread

    files = [_companion(matrix, "barcodes"), _companion(matrix, "features")]
    barcodes, features = (pd.read_csv(file, sep="\t", header=None, dtype=str, keep_default_na=False) for file in files)
    counts = mmread(matrix, spmatrix=False)
    if counts.shape == (len(features), len(barcodes)):
        counts = counts.T
    elif counts.shape != (len(barcodes), len(features)):
        raise ValueError(
            f"the matrix is {counts.shape[0]:,} x {counts.shape[1]:,}, but {files[1].name} has {len(features):,} lines "
            f"and {files[0].name} has {len(barcodes):,}. Each needs one line for each name, and no heading."
        )
    var = features.set_index(min(1, features.shape[1] - 1)).rename_axis(None)
    var = var.rename(columns={0: "gene_ids", 2: "feature_types"}).rename(columns=str)
    return ad.AnnData(csr_matrix(counts), obs=pd.DataFrame(index=barcodes[0].to_numpy()), var=var)


def _companion(matrix: Path, role: str) -> Path:
    """Return the barcodes or features whose name differs from the matrix's in that word alone.

    Failing that, take the one list that belongs to no matrix: the features that a study gives once for all samples,
    or the barcodes of a matrix without a prefix.
    """
    files = _name_files(matrix.parent, role)
    found = [files[sample] for sample in _samples_of(matrix) if sample in files]
    if not found and (role == "features" or () in _samples_of(matrix)):
        claimed = {sample for path in matrix.parent.iterdir() if is_matrix(path) for sample in _samples_of(path)}
        claimed |= set(_name_files(matrix.parent, "barcodes") if _samples_of(matrix)[0] else ())
        shared = [path for sample, path in files.items() if sample not in claimed]
        found = shared if len(shared) == 1 else []
    if not found:
        expected = "_".join([*_samples_of(matrix)[0], role])
        raise FileNotFoundError(f"there is no {expected}.tsv or {expected}.tsv.gz beside {matrix.name}.")
    return found[0]


def _name_files(folder: Path, role: str) -> dict[tuple[str, ...], Path]:
    """Return a folder's files of barcodes, or of features, by the other words of their names."""
    matches = {path: _NAMES.fullmatch(path.name) for path in sorted(folder.iterdir(), reverse=True)}
    return {
        _words(f"{match[1]}_{match[3]}"): path
        for path, match in matches.items()
        if match and (match[2].lower() == "barcodes") == (role == "barcodes") and not path.name.startswith(".")
    }


def _samples_of(matrix: Path) -> list[tuple[str, ...]]:
    """Return the words by which a matrix's other files may go: its own, without those that mean "matrix"."""
    stem = _MATRIX.sub(r"\1", matrix.name)
    return [_words(re.sub(r"(?i)(.*)matrix", r"\1_", stem)), _words(stem), _words(_COUNTS.sub("_", stem))]


def _words(text: str) -> tuple[str, ...]:
    return tuple(word for word in re.split(r"[_.]", text) if word.strip(_SEPARATORS))
