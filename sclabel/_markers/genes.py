"""Gene names as people write them: joined in one cell, signed, or turned into dates by a spreadsheet."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from sclabel._util.messages import quoted, warn
from sclabel._util.tables import NO_VALUE, SAMPLE, is_blank

Signed = list[tuple[str, float]]
"""Genes with their weights, below 0 for a negative marker."""

MIN_GENE_SCORE = 0.5
"""The `gene_score` from which a word may well be a gene."""
CLEAR_MARGIN = 0.2
"""A difference in `gene_score` that tells genes from types: nearly one of its steps."""

_MINUS = ("-", "\N{MINUS SIGN}", "\N{EN DASH}", "\N{SUPERSCRIPT MINUS}")
_PLUS = ("+", "\N{SUPERSCRIPT PLUS SIGN}")
# A semicolon before one digit is part of a plant gene's name, as in PIP1;2.
_JOINER = re.compile(r"[,|\n\r\t\N{FULLWIDTH COMMA}\N{IDEOGRAPHIC COMMA}]|;(?!\d\b)")
_SYMBOL = re.compile(r"(?=.*[A-Za-z])[A-Za-z0-9][A-Za-z0-9.-]{0,19}\+?")
_PLAIN_NAMES = re.compile(r"[A-Za-z0-9._\n-]*")
_OTHER_ID = re.compile(r"[A-Za-z][A-Za-z0-9]*_[A-Za-z]?\d[\w.]*")
_WORD_OR_TERM = re.compile(r"[a-z]{6}|^(CL|GO|HP|M|PMID|UBERON)\d{3,}$")

_FAMILIES = {3: "MARCH", 9: "SEPT", 10: "OCT", 12: "DEC"}
_MONTHS = {"mar": 3, "mrz": 3, "mär": 3, "sep": 9, "oct": 10, "okt": 10, "dec": 12, "dez": 12}
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_DATES = [
    re.compile(rf"(?P<day>\d\d?)(-|\. ?| |/){_MONTH}t?\.?([- /]\d{{2,4}})?", re.IGNORECASE),
    # Only with a leading zero or from 10, since Oct-4 is how people spell that protein.
    re.compile(rf"{_MONTH}[- ](?P<day>\d\d)", re.IGNORECASE),
    re.compile(r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)( 00:00:00)?"),
    re.compile(r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d{4})"),
]
_LAST_IN_A_FAMILY = 15


def split(cell: str) -> list[str]:
    """Return the genes that one cell lists, also where it holds a printed Python or R list."""
    if cell.isalnum():
        return [] if cell.lower() in NO_VALUE or cell == "0" else [cell]
    if cell.startswith("c(") and cell.endswith(")"):
        cell = cell[2:-1]
    genes: list[str] = []
    for part in _JOINER.split(cell):
        name = part.strip().strip("[]{}'\" ")
        words = name.replace("/", " ").split()
        are_genes = len(words) > 1 and all(
            _gene_score(word) >= (MIN_GENE_SCORE if len(words) < 4 else CLEAR_MARGIN) for word in words
        )
        genes += words if are_genes else [name]
    return [gene for gene in genes if gene.lower() not in NO_VALUE]


def signed(genes: Iterable[str], weight: float = 1.0) -> Signed:
    """Weigh genes, reading UCell's suffixes: ``CD8A-`` is a negative marker and ``CD4+`` a positive one."""
    return [(gene, weight) if gene[-1:].isalnum() else _without_suffix(gene, weight) for gene in genes]


def are_plain(cells: Sequence[object]) -> bool:
    """Tell quickly whether every cell is one bare name. Collections of millions of genes then skip the parsing."""
    try:
        lines = "\n".join(cells)  # type: ignore[arg-type]
    except TypeError:
        return False
    if not _PLAIN_NAMES.fullmatch(lines) or "-\n" in f"{lines}\n":
        return False
    names = lines.lower().split("\n")
    return len(names) == len(cells) and NO_VALUE.isdisjoint(names)


def with_suffix(gene: str, weight: float) -> str:
    """Spell a gene so that `signed` returns its name and sign."""
    return f"{gene}-" if weight < 0 else f"{gene}+" if gene.endswith(_MINUS + _PLUS) or is_blank(gene) else gene


def gene_score(cells: Iterable[str]) -> float:
    """Rate from 0 to 1 how much cells look like genes, or lists of genes, rather than like names of cell types."""
    firsts = [split(cell)[:1] for cell in islice(filter(None, cells), SAMPLE)]
    rates = [_gene_score(first[0]) for first in firsts if first]
    return sum(rates) / len(rates) if rates else 0.0


def is_not_a_gene(cell: str, genes: Sequence[str]) -> bool:
    """Tell whether a cell is no gene, by its look or as a word in another letter case than the genes after it."""
    if cell.isdigit():  # An Entrez id, or a count.
        return not all(map(str.isdigit, genes))
    in_their_case = any((cell.isupper(), cell.islower()) == (gene.isupper(), gene.islower()) for gene in genes)
    return not gene_score([cell]) or (cell.isalpha() and not cell.isupper() and bool(genes) and not in_their_case)


def restore_dates(names: Iterable[str]) -> dict[str, str]:
    """Map each name that a spreadsheet made into a date to its symbol, in the case of the other genes, and warn."""
    genes = dict.fromkeys(names)
    dates = {gene: symbol for gene in genes if not gene.isalnum() and (symbol := symbol_of_date(gene))}
    if dates:
        doubt = " MARCH1 and MARCH2 may have been MARC1 and MARC2." * bool({"MARCH1", "MARCH2"} & {*dates.values()})
        if 2 * sum(map(str.isupper, genes)) < len(genes) - len(dates):
            dates = {gene: symbol.capitalize() for gene, symbol in dates.items()}
        warn(
            f"A spreadsheet turned genes into dates: read {quoted(dates)} as {quoted(dates.values())}.{doubt} "
            "Format the cells as text and retype these to be sure."
        )
    return dates


def _without_suffix(gene: str, weight: float) -> tuple[str, float]:
    if len(gene) < 2 or not gene.endswith(_MINUS + _PLUS):
        return gene, weight
    return gene[:-1].rstrip(), -abs(weight) if gene.endswith(_MINUS) else weight


def _gene_score(word: str) -> float:
    if symbol_of_date(word):
        return 1.0
    if not _SYMBOL.fullmatch(word) or _WORD_OR_TERM.search(word):
        return 0.25 if _OTHER_ID.fullmatch(word) else 0.0
    if len(word) < 3:  # B, NK and C3 are as often types or clusters.
        return 0.25
    if any(letter.isdigit() for letter in word):
        return 1.0
    return 0.75 if word.isupper() else MIN_GENE_SCORE


def symbol_of_date(name: str) -> str | None:
    """Return the gene that a spreadsheet shows as this date, if any."""
    for pattern in _DATES:
        if date := pattern.fullmatch(name):
            month, number = date["month"], int(date["day"])
            family = _FAMILIES.get(int(month) if month.isdigit() else _MONTHS.get(month.lower(), 0))
            year = int(date.groupdict().get("year") or 0) - 2000
            if number == 1 and 1 < year <= _LAST_IN_A_FAMILY:  # Some locales read SEPT7 as September 2007.
                number = year
            if family and 1 <= number <= _LAST_IN_A_FAMILY:
                return "SEP15" if (family, number) == ("SEPT", 15) else f"{family}{number}"
    return None
