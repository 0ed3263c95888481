"""`nonstick run`."""

import argparse
import os
import sys

from nonstick.cli import tune_memory
from nonstick.cli.loading import TARGET_HELP, load_to_serve
from nonstick.protocol.errors import DefinitionError
from nonstick.transports.http.types import App
lazy from nonstick.transports.http.serve import serve
lazy from nonstick.transports.pipes import claim_pipes

# How worker processes learn what to load.
_TARGET = "NONSTICK_RUN_TARGET"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="FILE[:NAME]", help=TARGET_HELP)
    parser.add_argument("--http", action="store_true", help="serve HTTP instead of stdio")
    parser.add_argument("--host", help="the address to bind (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="default: 8000")
    parser.add_argument("--workers", type=int, help="the number of processes (default: 1)")


def main(args: argparse.Namespace) -> None:
    # An option that only HTTP has says that HTTP is meant.
    http = args.http or any(value is not None for value in (args.host, args.port, args.workers))
    host, port = args.host or "127.0.0.1", 8000 if args.port is None else args.port
    workers = 1 if args.workers is None else args.workers
    if not 0 < port < 65536 or workers < 1:
        raise DefinitionError("--port is from 1 to 65535, and --workers is at least 1")
    if not http:
        claim_pipes()  # Before the file is imported, as that may print.
    server = load_to_serve(args.target)
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}/mcp" if http else "stdio"
    print(
        f"Serving {server.name} on {address}\nStore: {server.parts.store}",
        file=sys.stderr,
        flush=True,
    )
    if not http:
        server.run()
    elif workers == 1:
        server.run("http", host=host, port=port)
    else:
        os.environ[_TARGET] = args.target
        serve(f"{__name__}:worker_app", server.settings, host, port, factory=True, workers=workers)


def worker_app() -> App:
    tune_memory()
    return load_to_serve(os.environ[_TARGET]).parts.http
