"""The pytest plugin. A conftest.py asks for it, so other test runs load nothing of it but paths.py.

PYTEST_DONT_REWRITE, as a conftest.py may import this package before it asks.
"""

pytest_plugins = [
    "lastrites.plugin.options",
    "lastrites.plugin.selection",
    "lastrites.plugin.session",
    "lastrites.plugin.full_cluster",
    "lastrites.plugin.fixtures",
    "lastrites.plugin.body",
    "lastrites.plugin.claims",
    "lastrites.plugin.verdicts",
    "lastrites.plugin.output",
    "lastrites.plugin.parallel",
    "lastrites.plugin.pausing",
    "lastrites.plugin.git_bisect",
    "lastrites.plugin.exploring",
]
