"""The built-in cell types, as markers."""

from collections.abc import Sequence

from sclabel._markers.builtin.sets import inherited_markers, read_species, read_tissues
from sclabel._markers.builtin.tables import cell_types, tissue_names
from sclabel._markers.markers import Markers


def markers(tissue: str | Sequence[str] | None = None, species: str = "human") -> Markers:
    """Return the built-in cell types, to read or to edit. Each has its own markers first, and then its ancestors'.

    The result's ``parents`` is their hierarchy. It also has groups without markers, such as "Immune cell".

    Parameters
    ----------
    tissue
        A word such as ``"PBMC"``, ``"gut"`` or ``"lung"``, or several. Immune, vascular and stromal types belong to
        every tissue. By default all types.
    species
        ``"human"`` or ``"mouse"``.

    Examples
    --------
    >>> import sclabel as sl
    >>> sl.datasets.markers("pancreas", "mouse")["Delta cell"][:2]
    ['Sst', 'Hhex']
    """
    chosen, tissues = read_species(species), tissue_names() if tissue is None else read_tissues(tissue)
    types, every = [kind for kind in cell_types(chosen) if kind.is_in(tissues)], inherited_markers(chosen)
    names, negative = [kind.name for kind in types if kind.positive], every.negative
    parents = {kind.name: kind.parent for kind in types if kind.parent}
    return Markers({name: every[name] for name in names}, {name: negative[name] for name in names}, parents=parents)
