"""The tables of marker databases, known by their headings, as long tables with the columns `type` and `gene`."""

import re
from collections.abc import Sequence

from sclabel._markers.genes import split
from sclabel._markers.headings import Table, find, simplified
from sclabel._util.tables import is_blank

# The headings of the types and the genes, then others that tell the database.
_HEADINGS = {
    "ScType": ("cellname", "genesymbolmore1"),
    "PanglaoDB": ("celltype", "officialgenesymbol", "ubiquitousnessindex"),
    "CellMarker 2": ("cellname", "symbol", "marker"),
    "CellMarker 1": ("cellname", "genesymbol", "cellmarker"),
    "scGate": ("name", "signature", "useas"),
}
_ASCTB_TYPE, _ASCTB_GENE = re.compile(r"CT/\d+", re.IGNORECASE), re.compile(r"B(G|Gene)/\d+", re.IGNORECASE)


def database_of(header: Sequence[str]) -> str | None:
    """Name the database that has these headings."""
    if any(map(_ASCTB_TYPE.fullmatch, header)) and any(map(_ASCTB_GENE.fullmatch, header)):
        return "ASCT+B"
    present = set(map(simplified, header))
    return next((name for name, headings in _HEADINGS.items() if present.issuperset(headings)), None)


def read_database(table: Table, database: str) -> tuple[Table, str, list[str]]:
    """Return a database's table, with the headings of its types and its genes."""
    if database == "ASCT+B":  # A row runs from the broadest type to the one that its genes mark.
        levels = [name for name in table if _ASCTB_TYPE.fullmatch(name)]
        finest = [next(filter(None, reversed(path)), "") for path in zip(*map(table.__getitem__, levels), strict=True)]
        genes = list(filter(_ASCTB_GENE.fullmatch, table))
        return {"the last CT": finest} | {name: table[name] for name in genes}, "the last CT", genes
    spelled = {simplified(name): name for name in reversed(table)}
    types, symbols, *others = (spelled[heading] for heading in _HEADINGS[database])
    if database == "scGate":  # `use_as` says how a gate uses a signature, not what the signature's genes mark.
        if not any(table[symbols]):
            raise ValueError("This scGate model only names its signatures. Pass the master_table.tsv beside it.")
        table = {name: table[name] for name in (types, symbols)}
    if database.startswith("CellMarker"):
        table = {name: table[name] for name in (types, *find(table, "species", "tissue"))} | {
            symbols: _completed(table[symbols], table[others[0]])
        }
    return table, types, [symbols]


def _completed(symbols: Sequence[str], published: Sequence[str]) -> list[str]:
    """Return the symbols or, in rows without any, the published names, which are often symbols in another case."""
    lists = [[gene for gene in split(cell) if not is_blank(gene)] for cell in symbols]
    official = {gene.upper(): gene for genes in lists for gene in genes}
    return [
        ",".join(genes or [official.get(name.upper(), name) for name in split(cell) if not is_blank(name)])
        for genes, cell in zip(lists, published, strict=True)
    ]
