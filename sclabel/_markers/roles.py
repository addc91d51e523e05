"""What the name of a column, or a JSON key, means in marker databases and in the output of testing tools."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

Role = Literal[
    "type",
    "gene",
    "negative",
    "weight",
    "direction",
    "species",
    "tissue",
    "effect",
    "statistic",
    "p",
    "adjusted",
    "note",
]

_GENES = r"((cell)?markers?(genes?)?|genes?|(gene)?symbols?|features?)(list|set)?"
_LOG_FOLD = r"(log(2|10|e)?|ln)(fc|foldchanges?|ratio)"
_LEVEL = r"(l|lv|level)?\d*"

# Patterns match a whole name, in lower case and without punctuation. Within a role, the earlier pattern wins.
_PATTERNS: dict[Role, list[str]] = {
    "type": [
        # CellMarker's `cell_type` only says "Normal cell" or "Cancer cell".
        r"cell(type)?names?",
        r"cell(sub)?types?|sub(cell)?types?",
        rf"(major|minor|main|broad|fine|coarse)(cell)?(types?|labels?)|cell(sub)?types?({_LEVEL}|major|minor|broad|fine)",
        r"(cell|celltype|cluster)?(labels?|annotations?|identity|populations?)|(cluster|type)names?",
        r"(seurat|cell)?clusters?(id|number|no)?|(cell)?groups?|idents?|(leiden|louvain)(res)?\d*",
        r"(gene)?set(name)?|gsname|standardname|terms?(name)?|signatures?(name)?|source|pathway",
        r"types?|cells?|(cell)?(sub)?(class|set|state)|lineage|category|celltypeid",
        rf"(expanded|short|full)(label|name)|name|(annotation|label|level){_LEVEL}|[a-z]+celltypes?|celltype[a-z]+",
        r"(cell)?ontology(id|term|label|class)?|cl(id|label|name)",
    ],
    "gene": [
        rf"(pos|positive|up|expressed){_GENES}|{_GENES}(pos|positive|up)|positives?|pos|expressed|genesymbolmore1",
        r"(official|approved|hgnc|mgi|hugo|marker)?(gene)?symbols?",
        r"genes?(list)?|markers?genes?(list)?|genemarkers?",
        r"(external|marker)?(gene|feature)(short)?names?",
        r"(cell|celltype)?markers?(list|names?|set)?",
        r"names|features?|feats|targets?|members?|primerid",
        r"(canonical|known|key|top\d*|signature|curated|novel|other|additional|human|mouse)" + _GENES,
        r"(ensembl|ensg)(gene)?(ids?)?|(gene|feature)ids?",
        r"(entrez|ncbi)(gene)?(ids?)?|geneset|signature|name",
    ],
    "negative": [
        rf"(neg|negative|down|absent|notexpressed){_GENES}|{_GENES}(neg|negative|down)",
        r"(is)?(neg|negatives?)|notexpressed|absent|genesymbolmore2",
    ],
    "weight": [r"(marker|gene)?weights?|mor|importance|coef(ficient)?", r"(marker)?score|value|(is)?marker"],
    "direction": [r"direction|sign|regulation|polarity|posneg|updown|marker(type|sign|direction)|expression(level)?"],
    "species": [r"(species|organism)(type|name)?|taxon|taxid"],
    "tissue": [r"tissueclass|organs?(name|system)?", r"tissues?(types?|name)?"],
    "effect": [
        rf"(avg|average|mean|summary)?{_LOG_FOLD}|lfc(mean)?|avgdiff",
        r"(avg|average|mean)?(fc|foldchanges?)|(mean|summary)?(logfc)?cohens?d?(mean)?",
    ],
    "statistic": [r"scores|[zt]?stat(istic)?s?|zscores?|t", r"(my|mean|summary)?(auc|auroc)(mean)?"],
    "p": [r"p(val|value)?s?|(minimump|max)pval"],
    "adjusted": [r"p(val|value)?s?adj(usted)?|adj(usted)?p(val|value)?s?|fdr|q(val|value)s?"],
    "note": [
        r"(gene|product)?(description|title)|notes?|comments?|remarks?|references?|alias(es)?",
        r"(gene)?biotype|genetype|chr(omosome)?|significan(t|ce)",
    ],
}
_COMPILED = {role: [re.compile(pattern) for pattern in patterns] for role, patterns in _PATTERNS.items()}

# "Marker 1, Marker 2, ..." and the "BGene/1" and "CT/1" of HuBMAP's ASCT+B tables.
NUMBERED_GENE = re.compile(r"(b?gene|marker|marker[ _.]?gene)s?[ _./#-]*\d+", re.IGNORECASE)
TYPE_LEVEL = re.compile(r"CT/\d+", re.IGNORECASE)

TEST_RESULTS: tuple[Role, ...] = ("effect", "statistic", "p", "adjusted")


def simplified(name: str) -> str:
    """Return a name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(maxsize=4096)
def rank(name: str, role: Role) -> int | None:
    """Return how well a name fits a role, 0 being best, or None if it does not."""
    plain = simplified(re.sub(r"(?<=\w)\s*\((?!-|\+|neg|pos)[^()]*\)$", "", name, flags=re.IGNORECASE))
    return next((order for order, pattern in enumerate(_COMPILED[role]) if pattern.fullmatch(plain)), None)


def find(names: Sequence[str], *roles: Role) -> list[int]:
    """Return the positions of the names that fit the roles, best first."""
    found = []
    for role in roles:
        ranks = {position: order for position, name in enumerate(names) if (order := rank(name, role)) is not None}
        found += sorted(ranks, key=ranks.__getitem__)
    return list(dict.fromkeys(found))


def is_header(row: Sequence[str]) -> bool:
    """Tell whether a row names a column of genes and another of types or of test results."""
    genes = {*find(row, "gene", "negative"), *(i for i, name in enumerate(row) if NUMBERED_GENE.fullmatch(name))}
    others = {*find(row, "type", "effect"), *(i for i, name in enumerate(row) if TYPE_LEVEL.fullmatch(name))}
    return bool(genes and others) and len(genes | others) > 1
