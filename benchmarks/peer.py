"""Specbridge beside its peers, on the same documents and the same loopback upstream."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import beside_fastmcp, beside_node
from benchmarks.processes import running

PEERS = {"node": beside_node.compare, "fastmcp": beside_fastmcp.compare}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="a folder holding github.json and stripe.yaml")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=PEERS, help="leave the other peer out")
    arguments = parser.parse_args()
    with running("upstream.py") as upstream:
        for name in [arguments.only] if arguments.only else PEERS:
            with TemporaryDirectory() as folder:
                print(
                    PEERS[name](arguments.corpus, Path(folder), upstream.url, arguments.rounds), end="\n\n", flush=True
                )


if __name__ == "__main__":
    main()
