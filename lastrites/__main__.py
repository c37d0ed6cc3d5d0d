import sys

from lastrites.cli import main

sys.exit(main())
