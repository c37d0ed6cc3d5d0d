pytest_plugins = ["lastrites.plugin", "subjects.cluster_api", "subjects.cloud_provider", "subjects.presets"]
