"""Sphinx settings. Nothing here needs a network."""

import sclabel

project = "sclabel"
author = "The sclabel developers"
copyright = "2027, the sclabel developers"
release = sclabel.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
default_role = "literal"

autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_rtype = False
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # The notebooks are stored with their output, and CI runs them separately.

html_theme = "sphinx_book_theme"
html_title = "sclabel"
html_theme_options = {"use_download_button": False, "show_toc_level": 2}
