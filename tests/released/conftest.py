collect_ignore_glob = ["*"]  # tests/test_released.py runs copies of these
