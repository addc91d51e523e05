"""Labels as text: columns, placeholders, renaming, hierarchies and the Cell Ontology."""
