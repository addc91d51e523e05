"""Markers in dicts and JSON, and in text with a block or a line per type."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sclabel._core.messages import some
from sclabel._markers import roles
from sclabel._markers.genes import GENE_LIKE, Signed, are_plain, likeness, signed, split
from sclabel._markers.layout import read_table
from sclabel._markers.listings import Hints, Listing, known_species
from sclabel._markers.markers import check_n_sets
from sclabel._markers.table import Table, as_text
from sclabel._markers.wide import Found

_GARNETT_RULES = {
    "expressed": 1,
    "expressed above": 1,
    "expressed between": 1,
    "not expressed": -1,
    "expressed below": -1,
}
_NAMED_LINE = re.compile(r"(?P<name>[^\t;:=]+?)[:=](?![\d/])(?P<genes>[^:]*)")
_CONTAINERS = frozenset(
    {"celltypes", "types", "markers", "genesets", "sets", "signatures", "data", "subtypes", "children"}
)


def read_mapping(markers: Mapping[Any, Any], context: Listing | None = None) -> list[Listing]:
    """Read type -> genes. A level above the types, which `context` carries down, is a species or a tissue."""
    check_n_sets(len(markers))
    context = context or Listing("", [])
    listings = []
    for key, value in markers.items():
        name = str(key)
        if not _is_group(value):
            listings.append(_with_context(context._replace(type=name, genes=_genes(name, value)), value))
        elif known_species(name):
            listings += read_mapping(value, context._replace(species=name))
        else:
            listings += read_mapping(value, context._replace(tissues=(*context.tissues, name)))
    return listings


def read_json(text: str, hints: Hints) -> Found:
    """Read a JSON object of types, as MSigDB's, or a table as a list of records or an object of columns."""
    try:
        return _read_document(json.loads(text, object_pairs_hook=_without_repeats), hints)
    except json.JSONDecodeError as error:
        raise ValueError(f"Its JSON breaks at line {error.lineno}, column {error.colno}: {error.msg}.") from None
    except RecursionError:
        raise ValueError("Its JSON is nested too deeply. Give an object of cell types with lists of genes.") from None
    except TypeError as error:
        raise ValueError(str(error)) from None


def is_garnett(text: str) -> bool:
    """Tell whether text has Garnett's ">type" lines and rules."""
    return bool(re.search(r"^[ \t]*>", text, re.MULTILINE) and re.search(r"(?i)expressed[a-z \t]{0,12}:", text))


def read_garnett(text: str) -> list[Listing]:
    """Read Garnett's marker file. Thresholds, parents and references have no place in a set."""
    listings: list[Listing] = []
    rule = ""
    for number, whole in enumerate(text.split("\n"), start=1):
        line = whole.partition("#")[0].strip()
        if line.startswith(">"):
            listings.append(Listing(line[1:].strip(), []))
            rule = ""
            continue
        if ":" in line:
            rule, _, line = line.partition(":")
            rule = " ".join(rule.lower().split())
        if "expres" in rule and (rule not in _GARNETT_RULES or not listings):
            raise ValueError(f"Line {number} has {rule!r}. Below a '>type' line, use {some(_GARNETT_RULES)}.")
        if listings and line and not rule:
            raise ValueError(f"Line {number} has no rule. Start it with 'expressed:' or 'not expressed:'.")
        if rule in _GARNETT_RULES:
            genes = split(re.sub(r"(?<=\S)\s+[-\d.]+(?=[\s,]|$)", "", line) if rule.startswith("expressed ") else line)
            listings[-1].genes.extend(signed(genes, float(_GARNETT_RULES[rule])))
    return listings


def read_named_lines(text: str) -> list[Listing] | None:
    """Read "T cells: CD3D, CD3E" lines, the genes perhaps below as a YAML list. Returns None for other text."""
    listings: list[Listing] = []
    for whole in text.split("\n"):
        line = whole.partition(" #")[0].strip()
        if not line or line.startswith("#") or line == "---":
            continue
        if listings and line.startswith("- ") and ":" not in line:
            listings[-1].genes.extend(signed(split(line[2:])))
        elif (named := _NAMED_LINE.fullmatch(line)) and (listings or "," not in named["name"]):
            listings.append(Listing(named["name"].strip("'\" "), signed(split(named["genes"].strip()))))
        else:
            return None
    genes = likeness(gene for listing in listings for gene, _ in listing.genes)
    return listings if genes > (GENE_LIKE if len(listings) == 1 else 0) else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {key.strip(): value for key, value in pairs}
    if len(mapping) < len(pairs):
        repeated = [key for key, count in Counter(key.strip() for key, _ in pairs).items() if count > 1]
        raise ValueError(f"Its JSON has {some(repeated)} twice in one object. Merge or rename them.")
    return mapping


def _read_document(document: Any, hints: Hints) -> Found:
    if isinstance(document, list):
        if not all(isinstance(record, dict) for record in document):
            raise ValueError("Its JSON is a list without cell types. Give an object of types with lists of genes.")
        if any(_holds_objects(value) for record in document for value in record.values()):
            return [listing for record in document for listing in _read_record(record)]
        return read_table(Table.from_frame(pd.DataFrame(document, dtype=object)), hints)
    if not isinstance(document, dict):
        raise ValueError("Its JSON is a single value. Give an object of cell types with lists of genes.")
    inner = [value for key, value in document.items() if roles.simplified(key) in _CONTAINERS and _holds_objects(value)]
    if len(inner) == 1:
        return _read_document(inner[0], hints)
    columns = [list(value.values()) if isinstance(value, dict) else value for value in document.values()]
    if roles.is_header(list(document)) and all(isinstance(x, list) and len(x) == len(columns[0]) for x in columns):
        return read_table(Table(list(document), [list(map(as_text, column)) for column in columns]), hints)
    return read_mapping(document)


def _holds_objects(value: object) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))


def _read_record(record: dict[str, Any]) -> list[Listing]:
    """Read one type with its name inside, and the subtypes below it, as in Pegasus's files."""
    keys = list(record)
    names = [keys[i] for i in roles.find(keys, "type") if isinstance(record[keys[i]], str | int)]
    if not names:
        raise ValueError(f"A JSON record with the keys {some(keys)} names no cell type. Add a key 'name'.")
    name = as_text(record[names[0]])
    listings = [_with_context(Listing(name, _genes(name, {k: record[k] for k in keys if k != names[0]})), record)]
    below = record.get("subtypes") or record.get("children")
    if _holds_objects(below) and isinstance(found := _read_document(below, Hints()), list):
        listings += found
    return listings


def _gene_keys(value: Mapping[Any, Any]) -> list[tuple[Any, float]]:
    """Return the keys, with their signs, under which a record lists genes. Weights by gene have none."""
    keys = [key for key, item in value.items() if not isinstance(item, Real | np.bool_)]
    names = [str(key) for key in keys]
    positive = roles.find(names, "gene")[:1]
    return [(keys[i], 1.0) for i in positive] + [(keys[i], -1.0) for i in roles.find(names, "negative")]


def _is_group(value: object) -> bool:
    if not isinstance(value, Mapping) or not value or _gene_keys(value):
        return False
    return all(isinstance(item, Iterable) and not isinstance(item, str) for item in value.values())


def _with_context(listing: Listing, record: object) -> Listing:
    """Add the species and tissue that a record gives beside its genes."""
    if not isinstance(record, Mapping):
        return listing
    texts = {str(key): value for key, value in record.items() if isinstance(value, str)}
    species, tissues = (
        [texts[list(texts)[i]] for i in roles.find(list(texts), role)] for role in ("species", "tissue")
    )
    return listing._replace(species=next(iter(species), listing.species), tissues=(*listing.tissues, *tissues))


def _genes(name: str, value: object, weight: float = 1.0) -> Signed:
    """Read one type's genes: a string, a list, weights by gene, or a record with lists under known keys."""
    if isinstance(value, pd.Series) and pd.api.types.is_numeric_dtype(value) and value.index.inferred_type == "string":
        value = value.to_dict()
    if isinstance(value, str):
        return signed(split(value), weight)
    if isinstance(value, Mapping):
        if keys := _gene_keys(value):
            own = weight * _weight(name, "weight", value.get("weight", 1))
            return [pair for key, sign in keys for pair in _genes(name, value[key], sign * own)]
        return [
            pair for gene, own in value.items() for pair in signed([as_text(gene)], weight * _weight(name, gene, own))
        ]
    if value is None:
        return []
    if not isinstance(value, Iterable) or isinstance(value, pd.DataFrame | bytes):
        raise TypeError(f"The markers of {name!r} must be a list of genes, not of type {type(value).__name__}.")
    items = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
    if are_plain(items):
        return list(zip(items, repeat(weight)))
    genes: Signed = []
    for item in items:
        if isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[1], Real):
            genes += _genes(name, {str(item[0]): item[1]}, weight)
        elif isinstance(item, Iterable) and not isinstance(item, str | bytes):
            genes += _genes(name, item, weight)
        elif text := as_text(item):
            genes += signed(split(text) if "," in text else [text], weight)
    return genes


def _weight(name: str, gene: object, value: object) -> float:
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        raise TypeError(
            f"For {name!r}, {gene!r} has {str(value)[:40]!r} where a weight belongs. Give each type a list of genes, "
            "a number for each gene, or lists under 'positive' and 'negative'."
        ) from None
