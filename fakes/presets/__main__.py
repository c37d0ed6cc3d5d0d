"""python -m fakes.presets synchronizer MASTER SEED...  |  python -m fakes.presets seed KUBECONFIG"""

import argparse
import sys

from fakes.presets.controller import PresetController
from fakes.presets.seed import SeedController
from fakes.presets.synchronizer import Synchronizer
from lastrites.errors import LastritesError
from lastrites.kube.api import Api
from lastrites.kube.connection import load_kubeconfig


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m fakes.presets", description="A model of KKP's preset controllers."
    )
    roles = parser.add_subparsers(dest="role", required=True)
    synchronizer = roles.add_parser("synchronizer")
    synchronizer.add_argument("master")
    synchronizer.add_argument("seeds", nargs="+")
    roles.add_parser("seed").add_argument("kubeconfig")
    options = parser.parse_args()

    def connect(kubeconfig: str) -> Api:
        return Api(load_kubeconfig(kubeconfig), f"preset-model-{options.role}")

    controller: PresetController
    if options.role == "synchronizer":
        controller = Synchronizer(connect(options.master), [connect(each) for each in options.seeds])
    else:
        controller = SeedController(connect(options.kubeconfig))
    controller.run()


try:
    main()
except LastritesError as error:
    sys.exit(str(error))
