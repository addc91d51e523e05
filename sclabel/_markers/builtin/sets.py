"""The built-in types as marker sets, and the words that choose among them."""

import functools
from collections.abc import Sequence

from sclabel._markers.builtin.tables import SPECIES, Species, cell_types, tissue_names, tissues_named
from sclabel._markers.listings import known_species
from sclabel._markers.markers import Markers
from sclabel._util.messages import quoted


def read_species(word: str) -> Species:
    """Return the species that a word such as "Mus musculus" or "Hs" stands for."""
    for species in SPECIES:
        if known_species(str(word)) == [species]:
            return species
    raise ValueError(
        f"species={word!r} has no built-in types; 'human' and 'mouse' do. For another mammal, take the nearer of the "
        "two, and pass orthologs= to annotate if its symbols differ."
    )


def read_tissues(words: str | Sequence[str]) -> list[str]:
    """Return the tissues that one or several everyday words stand for."""
    tissues = []
    for word in [words] if isinstance(words, str) else words:
        if not (named := tissues_named(str(word))):
            raise ValueError(
                f"tissue={word!r} is not known. Leave it out, or give one or a list of {quoted(tissue_names(), 100)}. "
                "For a tumour, give its organ."
            )
        tissues += named
    return list(dict.fromkeys(tissues))


@functools.cache
def inherited_markers(species: Species) -> Markers:
    """Return every type with its own markers and then its ancestors'. Where they disagree, the finer type decides."""
    signs: dict[str | None, dict[str, bool]] = {None: {}}
    for kind in cell_types(species):
        own = dict.fromkeys(kind.positive, True) | dict.fromkeys(kind.negative, False)
        signs[kind.name] = own | {gene: sign for gene, sign in signs[kind.parent].items() if gene not in own}
    del signs[None]
    positive, negative = (
        {name: [gene for gene, sign in genes.items() if sign == wanted] for name, genes in signs.items()}
        for wanted in (True, False)
    )
    return Markers(positive, negative)
