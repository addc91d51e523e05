"""What a column's heading, or a key of JSON or YAML, means, and the table whose columns go by their headings."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from sclabel._util.messages import quoted

Table = dict[str, Sequence[str]]
"""Columns of text by heading. A repeated heading is kept apart by trailing spaces."""

_GENES = r"((cell)?markers?(genes?)?|genes?|(gene)?symbols?|features?)(list|set)?"
_LEVEL = r"(l|lv|level)?\d*"

# Patterns match a whole heading, in lower case and without punctuation. Within a meaning, the earlier pattern wins.
_PATTERNS = {
    "type": [
        r"cell(type)?names?",
        r"cell(sub)?types?|sub(cell)?types?",
        rf"(major|minor|main|broad|fine|coarse)(cell)?(types?|labels?)|cell(sub)?types?({_LEVEL}|major|minor|broad|fine)",
        r"(cell|celltype|cluster)?(labels?|annotations?|identity|populations?)|(cluster|type|population)names?|cellstates?",
        r"(seurat|cell)?clusters?(id|number|no)?|(cell)?groups?|idents?|(leiden|louvain)(res)?\d*",
        r"(gene)?set(name)?|gsname|standardname|terms?(name)?|signatures?(name)?|pathway|programs?",
        r"types?|cells?|(cell)?(sub)?(class|set|state)|lineage|category|celltypeid",
        rf"(expanded|short|full)(label|name)|name|(annotation|label|level){_LEVEL}|[a-z]+(celltypes?|annotations?|labels?)",
        r"(cell)?ontology(id|term|label|class)?|cl(id|label|name)|celltype[a-z]+",
    ],
    "gene": [
        rf"(pos|positive|up|expressed){_GENES}|{_GENES}(pos|positive|up)|positives?|pos|expressed",
        r"(official|approved|hgnc|mgi|hugo|marker)?(gene)?symbols?",
        r"genes?(list)?|markers?genes?(list)?|genemarkers?",
        r"(external|marker)?(gene|feature)(short)?names?",
        r"(cell|celltype)?markers?(list|names?|set)?",
        r"names|features?|feats|targets?|metagenes?|members?|primerid",
        rf"(canonical|known|key|core|top\d*|signature|curated|novel|other|additional|human|mouse){_GENES}",
        r"(ensembl|ensg)(gene)?(ids?)?|(gene|feature)ids?",
        r"(entrez|ncbi)(gene)?(ids?)?|geneset|signature|name",
    ],
    "numbered": [r"(gene|marker|markergene)s?\d+"],
    "negative": [
        rf"(neg|negative|down|absent|notexpressed){_GENES}|{_GENES}(neg|negative|down)",
        r"(is)?(neg|negatives?)|notexpressed|absent|genesymbolmore2",
    ],
    "weight": [r"(marker|gene)?weights?|mor|importance|coef(ficient)?", r"(marker)?score|value|(is)?marker"],
    "direction": [r"direction|sign|regulation|polarity|posneg|updown|marker(type|sign|direction)|expression(level)?"],
    "species": [r"(species|organism)(type|name)?|taxon|taxid"],
    "tissue": [r"tissueclass|organs?(name|system)?", r"tissues?(types?|name)?"],
    "effect": [
        r"(avg|average|mean|summary)?(log(2|10|e)?|ln)(fc|foldchanges?|ratio)|lfc(mean)?|avgdiff",
        r"(avg|average|mean)?(fc|foldchanges?)|(mean|summary)?(logfc)?cohens?d?(mean)?",
        r"\w+avglog2?fc",  # Seurat's FindConservedMarkers puts the condition in front.
    ],
    "statistic": [r"scores|[zt]?stat(istic)?s?|zscores?|t", r"(my|mean|summary)?(auc|auroc)(mean)?"],
    "p": [r"p(val|value)?s?|(minimump|max)pval"],
    "adjusted": [r"p(val|value)?s?adj(usted)?|adj(usted)?p(val|value)?s?|fdr|q(val|value)s?"],
    "note": [
        r"(gene|product)?(description|title)|notes?|comments?|remarks?|references?|refs?|alias(es)?|synonyms?|version",
        r"(gene)?biotype|genetype|chr(omosome)?|significan(t|ce)|colou?r|metadata|date",
        r"(marker|gene|data)?sources?|citations?|papers?|publications?|study|evidence|pmids?|doi|url|link|authors?",
    ],
}
TEST_RESULTS = ("effect", "statistic", "p", "adjusted")


def simplified(name: str) -> str:
    """Return a name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(maxsize=4096)
def rank(name: str, meaning: str) -> int | None:
    """Return how well a heading fits a meaning, 0 being best, or None if it does not."""
    plain = simplified(re.sub(r"(?<=\w)\s*\((?!-|\+|neg|pos)[^()]*\)$", "", name, flags=re.IGNORECASE))
    fits = (order for order, pattern in enumerate(_PATTERNS[meaning]) if re.fullmatch(pattern, plain))
    return None if name == "T" else next(fits, None)  # T is a cell type, and t a statistic.


def find(names: Iterable[str], *meanings: str) -> list[str]:
    """Return the headings that fit the meanings, best first."""
    names = list(names)
    ranked = [
        sorted((r, at) for at, name in enumerate(names) if (r := rank(name, meaning)) is not None)
        for meaning in meanings
    ]
    return list(dict.fromkeys(names[at] for ranks in ranked for _, at in ranks))


def best(names: Iterable[str], meaning: str) -> list[str]:
    """Return the headings that tie for the best fit to a meaning."""
    found = find(names, meaning)
    return [name for name in found if rank(name, meaning) == rank(found[0], meaning)]


def is_header(row: Sequence[str]) -> bool:
    """Tell whether a row names a column of genes and another of types or of test results."""
    genes, others = find(row, "gene", "numbered", "negative"), find(row, "type", "effect")
    return bool(genes and others) and len({*genes, *others}) > 1


def as_table(columns: Iterable[tuple[str, Sequence[str]]]) -> Table:
    """Gather headed columns, without those that have neither heading nor values."""
    table: Table = {}
    last: dict[str, str] = {}
    for name, cells in columns:
        if name or any(cells):
            last[name] = f"{last[name]} " if name in last else name
            table[last[name]] = cells
    return table


def ambiguous_table(table: Table, problem: str, remedy: str) -> ValueError:
    """Return the error for a table that the user has to explain."""
    return ValueError(f"{problem} The columns are {quoted((name.strip()[:60] for name in table), 25)}. {remedy}")
