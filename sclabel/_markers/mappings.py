"""Markers in dicts, JSON and YAML."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sclabel._markers.by_heading import read_columns
from sclabel._markers.genes import MIN_GENE_SCORE, Signed, are_plain, gene_score, signed, split
from sclabel._markers.headings import best, find, is_header, simplified
from sclabel._markers.listings import Found, Hints, Listing, known_species
from sclabel._markers.markers import check_n_sets
from sclabel._util.messages import notify, quoted
from sclabel._util.tables import as_text

_NAMED_LINE = re.compile(r"^(?!\s|- )((?:[^\t;,:=\n]|, )++)[:=](?![\d/])[ \t]*", re.MULTILINE)
_CONTAINER = re.compile(r"(cell|sub)?types|(cell(type)?)?marker(s|genes)|(gene)?sets|signatures|data|children")
_GENE_TIER = re.compile(r"core|primary|secondary|canonical|supporting|extended|required|optional|additional|high")
_MAX_EXPANSION = 100
"""Values per character of a YAML file, whose aliases can nest."""


def read_json(text: str, hints: Hints) -> Found:
    """Read JSON, as MSigDB's and Pegasus's."""
    try:
        return _read_document(json.loads(text, object_pairs_hook=_without_repeats), hints)
    except json.JSONDecodeError as error:
        raise ValueError(f"Its JSON breaks at line {error.lineno}, column {error.colno}: {error.msg}.") from None


def as_yaml(text: str) -> str | None:
    """Return typed lines such as "T cells: CD3D, CD3E" or "T = CD3D" as YAML, or None for any other text."""
    text = _NAMED_LINE.sub(r"\1: ", textwrap.dedent(text))
    text = re.sub(r"(?m)(?<=: )\n(?=[^\s#-][^:\n]*$)|(?<=\]),$", "", text)  # Genes on the next line, or a last comma.
    lines = re.findall(r"(?m)^(?![\s#]|- |---|\.\.\.|\]).+", text)
    return text if (lines and all(map(_NAMED_LINE.match, lines))) or re.match(r"\s*- \w+: ", text) else None


def read_yaml(text: str, hints: Hints) -> Found:
    """Read YAML."""
    import yaml

    try:
        node = yaml.compose(text.expandtabs(2), yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"It does not read as YAML: {' '.join(str(error).split())}") from None
    return _read_document(node and _from_node(node, repeat(True, _MAX_EXPANSION * len(text))), hints)


def read_mapping(markers: Mapping[Any, Any], context: Listing | None = None) -> list[Listing]:
    """Read type -> genes. A level above the types, which `context` carries down, is a species or a tissue."""
    check_n_sets(len(markers))
    context = context or Listing("", [])
    listings, groups = [], []
    for key, value in markers.items():
        name = str(key)
        if not _is_group(value):
            listings.append(_with_context(context._replace(type=name, genes=_genes(name, value)), value))
            below = value.get("subtypes") or value.get("children") if isinstance(value, Mapping) else None
            listings += read_mapping(_types_in(below), context) if _holds_objects(below) else []
        elif all(known_species(str(inner)) and not _is_group(genes) for inner, genes in value.items()):
            listings += [context._replace(type=name, genes=_genes(name, x), species=str(s)) for s, x in value.items()]
        elif known_species(name):
            listings += read_mapping(_types_in(value), context._replace(species=name))
        else:
            listings += read_mapping(_types_in(value), context._replace(tissues=(*context.tissues, name)))
            groups.append(name)
    if groups:
        notify(f"Took {quoted(groups, 4)} for tissues or groups, and the keys under them for cell types.")
    return listings


def _from_node(node: Any, budget: Iterator[bool]) -> Any:
    """Return YAML's values with all but numbers as text, since its own types would make False of the gene NO."""
    if not next(budget, False):
        raise ValueError("Its YAML aliases repeat one another too often. Write the lists out.")
    if node.id == "scalar":
        is_number = node.style is None and re.fullmatch(r"-?\d{1,12}(\.\d+)?", node.value)
        return float(node.value) if is_number else None if node.value in {"", "~"} else node.value
    if node.id == "sequence":
        return [_from_node(item, budget) for item in node.value]
    mapping: dict[str, Any] = {}
    for key, item in node.value:
        name, value = as_text(key.value), _from_node(item, budget)
        mapping[name] = [mapping[name], value] if name in mapping else value
    return mapping


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key.strip() for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"It has {quoted(repeated)} twice in one object. Merge or rename them.")
    return {key.strip(): value for key, value in pairs}


def _read_document(document: Any, hints: Hints) -> Found:
    """Read a table, as a list of records or an object of columns, or else an object of types."""
    document = _unwrapped(document)
    if _is_records(document) and not any(_holds_objects(x) for record in document for x in record.values()):
        keys = list(dict.fromkeys(key for record in document for key in record))
        if any(len(record) > 1 for record in document):
            return read_columns({key: [as_text(record.get(key)) for record in document] for key in keys}, hints)
    if isinstance(document, dict) and is_header(list(document)):
        columns = {key: list(x.values()) if isinstance(x, dict) else x for key, x in document.items()}
        if all(isinstance(x, list) for x in columns.values()) and len(set(map(len, columns.values()))) == 1:
            return read_columns({key: list(map(as_text, column)) for key, column in columns.items()}, hints)
        if not _is_group(document):
            document = [document]
    context = _with_context(Listing("", []), document)
    return read_mapping(_types_in(document), context)


def _unwrapped(value: Any) -> Any:
    """Return what stands under the one key such as "cell_types", beside a title or settings."""
    while isinstance(value, Mapping):
        inner = [key for key in value if _CONTAINER.fullmatch(simplified(str(key))) and _holds_objects(value[key])]
        if len(inner) != 1:
            break
        if others := [key for key in value if key not in inner and isinstance(value[key], Mapping | list)]:
            notify(f"Took the types from {inner[0]!r}, and left out {quoted(others)}.")
        value = value[inner[0]]
    return value


def _types_in(value: Any) -> Mapping[Any, Any]:
    """Return the entries of a group by name, without the keys that describe the group."""
    value = _unwrapped(value)
    if _is_records(value):
        entries: dict[str, Any] = {}
        for record in value:
            names = [key for key in find(record, "type") if isinstance(record[key], str | Real)]
            if not names and len(record) > 1:
                raise ValueError(f"A record with the keys {quoted(record)} names no cell type. Add a key 'name'.")
            named = {as_text(record[names[0]]): {k: x for k, x in record.items() if k != names[0]}} if names else record
            entries |= {name: [entries[name], x] if name in entries else x for name, x in named.items()}
        return entries
    if not isinstance(value, Mapping):
        raise ValueError("It names no cell types. Give an object of cell types with lists of genes.")
    texts = {str(key): x for key, x in value.items() if isinstance(x, str)}
    prose = [key for key, x in texts.items() if " " in x and not gene_score([x])]
    if about := {*find(map(str, value), "note"), *find(texts, "type", "species", "tissue"), *prose}:
        notify(f"Took {quoted(sorted(about))} for notes, not for cell types.")
    return {key: x for key, x in value.items() if key not in about}


def _is_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _holds_objects(value: object) -> bool:
    return isinstance(value, dict) or _is_records(value)


def _gene_keys(record: Mapping[Any, Any]) -> dict[str, float]:
    """Return the keys, with their signs, under which a record lists genes. Weights by gene have none."""
    keys = [k for k, x in record.items() if isinstance(k, str) and not isinstance(x, Real | np.bool_)]
    keys = [key for key in keys if simplified(key) != "name"]
    positive = [key for key in best(keys, "gene") if not _is_group(record[key])]
    positive += [key for key in keys if _GENE_TIER.fullmatch(simplified(key).removesuffix("markers"))]
    return dict.fromkeys(positive, 1.0) | dict.fromkeys(find(keys, "negative") + ["low"] * ("low" in keys), -1.0)


def _is_group(value: object) -> bool:
    """Tell a mapping of types from one type's record or weights."""
    if not isinstance(value, Mapping) or _gene_keys(value):
        return False
    return any(
        gene_score([x]) > MIN_GENE_SCORE if isinstance(x, str) else isinstance(x, Iterable) for x in value.values()
    )


def _with_context(listing: Listing, record: object) -> Listing:
    """Add the species and tissue that a record gives beside its genes."""
    if not isinstance(record, Mapping):
        return listing
    texts = {str(key): value for key, value in record.items() if isinstance(value, str)}
    species, tissues = ([texts[key] for key in find(texts, meaning)] for meaning in ("species", "tissue"))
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
            return [pair for key, sign in keys.items() for pair in _genes(name, value[key], sign * own)]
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
