"""The site: `sphinx-build docs site`."""

project = "hellsym"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["**/.ipynb_checkpoints"]
html_theme, html_title, html_show_copyright = "furo", "hellsym", False

myst_enable_extensions = ["amsmath", "dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # The notebooks hold their output, and .ci/run runs them.

autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
default_role = "code"
