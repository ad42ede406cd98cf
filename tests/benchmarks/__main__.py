"""Run oven beside its peers and a bare loop, and print figures, ratios and targets."""

import argparse
import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

from .harness import Bench, isolation, peers
from .harness.contenders import own_contenders


def benchmark_names() -> list[str]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    return [module.name for module in modules if not module.ispkg and module.name[0] != "_"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks",
        description=__doc__,
        epilog="Exits with 1 if a target is missed or a contender fails its workload.",
    )
    known = benchmark_names()
    option = parser.add_argument
    option("names", nargs="*", metavar="NAME", help=f"{', '.join(known)} (default: all)")
    option("--peers", type=Path, metavar="DIR", help="where the peers are installed")
    option("--install", action="store_true", help="install the pinned peers there, and stop")
    option("--only", metavar="A,B", help="run only these contenders, such as oven,bare,pi")
    option("--runs", type=int, default=3, metavar="N", help="runs of each (default: 3)")
    option("--cases", default="", metavar="REGEX", help="of scaling, such as 'pdf.* (ui|rpc)'")
    option("--repository", type=Path, metavar="DIR", help="for large_repository, which clones it")
    arguments = parser.parse_args()
    arguments.names = [name.replace("-", "_") for name in arguments.names] or known
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"no benchmark named {unknown[0]}; choose from {', '.join(known)}")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if arguments.install and not arguments.peers:
        parser.error("--install needs --peers DIR")
    arguments.peers = arguments.peers and arguments.peers.resolve()
    everyone = [*own_contenders(), *peers.peer_contenders(arguments.peers)]
    families = list(dict.fromkeys(contender.family for contender in everyone))
    chosen = arguments.only.split(",") if arguments.only else families
    if unknown := [name for name in chosen if name not in families]:
        parser.error(f"no contender named {unknown[0]}; choose from {', '.join(families)}")
    arguments.contenders = [contender for contender in everyone if contender.family in chosen]
    return arguments


def main() -> int:
    arguments = parse_arguments()
    if arguments.install:
        return peers.install(arguments.peers)
    isolation.restart_in_network_namespace()
    with tempfile.TemporaryDirectory(prefix="oven-benchmarks-") as scratch:
        bench = Bench(arguments.contenders, arguments.runs, Path(scratch).resolve())
        bench.cases, bench.repository = arguments.cases, arguments.repository
        for name in arguments.names:
            importlib.import_module(f"{__package__}.{name}").run(bench)
    return 0 if bench.all_well else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
