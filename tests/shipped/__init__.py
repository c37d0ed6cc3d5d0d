"""A small operator with install manifests, and the words that hand it to `lastrites check`."""

import shlex
import sys
from pathlib import Path

SHIPPED = Path(__file__).parent
MANAGER = shlex.join([sys.executable, "manager.py"])
USUAL = ("--manifests", "install.yaml", "--sample", "sample.yaml")
