import pytest

from sclabel._markers.builtin import tables


@pytest.mark.parametrize("species", tables.SPECIES)
def test_the_types_form_a_tree_on_known_genes_and_tissues(species):
    symbols, seen = {gene.symbol for gene in tables.known_genes(species)}, {None}
    for cell_type in tables.cell_types(species):
        assert cell_type.name not in seen
        assert cell_type.parent in seen
        assert {*cell_type.positive, *cell_type.negative} <= symbols
        assert set(cell_type.tissues) <= set(tables.tissue_names())
        seen.add(cell_type.name)
    assert len(seen) > 250


def test_genes_are_found_by_symbol_id_or_older_symbol():
    found = tables.gene_positions(["cd3e", "ENSG00000156738.18", "IGJ", "NKX2.1", "nothing"], "human")
    assert found == {"CD3E": 0, "MS4A1": 1, "JCHAIN": 2, "NKX2-1": 3}


@pytest.mark.parametrize("species", tables.SPECIES)
@pytest.mark.parametrize("spell", [lambda g: g.symbol, lambda g: g.symbol.upper(), lambda g: g.ensembl_id])
def test_the_species_is_found(species, spell):
    assert tables.find_species([spell(gene) for gene in tables.known_genes(species)]) == species


def test_tissues_go_by_everyday_words():
    assert tables.tissues_named(" pbmc") == ["blood"]
    assert tables.tissues_named("gut") == ["small intestine", "colon"]
    assert tables.tissues_named("leaf") == []
