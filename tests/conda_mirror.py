"""A mirror of conda-forge on loopback, which lists some packages and holds none."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

from rattler import Subdir


@contextmanager
def serving(folder, versions, depends=()):
    """Gives its address, as `channel_alias` takes it. `versions` is by package."""
    common = {"build": "0", "build_number": 0, "depends": list(depends)}
    listed = {
        f"{name}-{version}-0.tar.bz2": {"name": name, "version": version, **common}
        for name, version in versions.items()
    }
    for platform, packages in ((str(Subdir.current()), listed), ("noarch", {})):
        (folder / "conda-forge" / platform).mkdir(parents=True)
        (folder / "conda-forge" / platform / "repodata.json").write_text(json.dumps({"packages": packages}))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
