"""Sphinx settings for the manual. ``make docs`` builds it into site/."""

import sys
from pathlib import Path

import remblai

sys.path.insert(0, str(Path(__file__).parent / "_generators"))

project = "remblai"
release = remblai.__version__
copyright = "The remblai authors"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "gallery", "reference"]
myst_heading_anchors = 4
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_use_param = False  # Else parameters that share a description each repeat it.
napoleon_use_rtype = False
napoleon_attr_annotations = False
napoleon_custom_sections = [("Attributes", "params_style")]

html_theme = "furo"
html_title = "remblai"
html_static_path = ["_static"]
html_css_files = ["gallery.css"]
html_copy_source = False
