"""Imported first by our own commands and their workers, which make many objects and few cycles.

Python's collector would take a third of a second of each, at its start and at its exit. PYTEST_DONT_REWRITE
"""

import atexit
import gc

gc.set_threshold(20_000)
atexit.register(gc.freeze)
