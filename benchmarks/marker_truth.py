"""Which sets of a marker database count as right for a known type. These mappings are model-labelled."""

import re
from collections.abc import Iterable

TEXTBOOK = {
    "T cells": ["CD3D", "CD3E", "CD2", "IL7R"],
    "NK cells": ["GNLY", "NKG7", "KLRD1", "PRF1"],
    "B cells": ["MS4A1", "CD79A", "CD79B"],
    "Monocytes": ["CD14", "LYZ", "FCGR3A", "LST1", "S100A8"],
    "Platelets": ["PPBP", "PF4"],
}
"""Short lists for the broad types of blood, of the kind that analysts write from memory."""

_ANY_T = r"^t cells$|^t cells naive|^t memory|thymocytes"
_CD4 = r"cd4\b|treg|^t (helper|regulatory|follicular)"
_CD8 = r"cd8\b|mait|^t cytotoxic"
_MONOCYTE = r"^monocytes$|intermediate mono"

_PATTERNS = {
    # The shared types of the blood files.
    "B": r"^b (cells|intermediate|memory|naive)|^(naive|memory|pro|pre).b cells",
    "CD4 T": f"{_ANY_T}|{_CD4}",
    "CD8 T": f"{_ANY_T}|{_CD8}",
    "NK": r"^nk|natural killer +cells",
    "CD14 Mono": f"{_MONOCYTE}|^cd14|^classical mono",
    "CD16 Mono": f"{_MONOCYTE}|^cd16|^non-classical",
    "DC": r"^dendritic|^cdc|^asdc|myeloid dendritic",
    "pDC": r"^pdc|plasmacytoid",
    "Platelet": "platelet|megakaryocyte",
    "HSPC": "hspc|^hsc|^progenitor cells|hematopoietic stem",
    # The true sets of the cluster benchmarks, where PanglaoDB has another name or finer ones.
    "T cells": f"{_ANY_T}|{_CD4}|{_CD8}|gdt|dnt|γδ|gamma delta|killer t",
    "ab T cells": f"{_ANY_T}|{_CD4}|{_CD8}",
    "gd T cells": "gamma delta",
    "B cells": "^b cells",
    "Mature B cells": "^b cells",
    "Macrophages": "macrophages|kupffer",
    "Immune": "microglia|^macrophages",
    "Endothelial cells": "^endothelial",
    "LSECs": "^endothelial",
    "Erythroid cells": "^erythro|reticulocytes",
    "Smooth muscle cells": "smooth muscle",
    "GABAergic neurons": "gabaergic|interneurons",
    "Glutaminergic neurons": "glutaminergic|pyramidal",
    "Rods": "photoreceptor",
    "Cones": "photoreceptor",
    "Muller": "müller",
    "RGC": "retinal ganglion",
}


def right_sets(truth: str, sets: Iterable[str]) -> set[str]:
    """Return the sets that name the type `truth` or one of its subtypes."""
    pattern = _PATTERNS.get(truth, f"^{re.escape(truth)}$")
    return {name for name in sets if re.search(pattern, name, re.IGNORECASE)}
