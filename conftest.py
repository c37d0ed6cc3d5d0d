from lastrites import bundle

pytest_plugins = ["lastrites.plugin", *bundle.subjects()]
