"""Garnett's marker files."""

import re

from sclabel._markers.genes import signed, split
from sclabel._markers.listings import Listing
from sclabel._util.messages import quoted

_RULES = {"expressed": 1, "expressed above": 1, "expressed between": 1, "not expressed": -1, "expressed below": -1}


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
        if "expres" in rule and (rule not in _RULES or not listings):
            raise ValueError(f"Line {number} has {rule!r}. Below a '>type' line, use {quoted(_RULES)}.")
        if listings and line and not rule:
            raise ValueError(f"Line {number} has no rule. Start it with 'expressed:' or 'not expressed:'.")
        if rule in _RULES:
            genes = split(re.sub(r"(?<=\S)\s+[-\d.]+(?=[\s,]|$)", "", line) if rule.startswith("expressed ") else line)
            listings[-1].genes.extend(signed(genes, float(_RULES[rule])))
    return listings
