"""The `nonstick` command. Each subcommand is a module with `configure(parser)` and `main(args)`."""

import argparse
import gc
import importlib
import sys
lazy from importlib.metadata import version

lazy from nonstick.protocol.errors import NonstickError

# Only the chosen one is imported, so that a server starts without paying for the others.
COMMANDS = {
    "new": "Start a project, with tests and a skill for coding agents",
    "dev": "Run replicas that reload on save, with a console in the browser",
    "run": "Serve a file over stdio, or over HTTP",
    "worker": "Run a server's tasks, and serve nothing",
    "list": "Show the tools, prompts and resources of any MCP server",
    "call": "Call a tool of any MCP server",
    "logout": "Delete the credentials that list and call have stored for a server",
    "install": "Add a server to Claude Desktop, Claude Code, Cursor or VS Code",
    "check": "Find what breaks when a server goes stateless",
    "probe": "Find out whether a running server is stateless, in any language",
    "migrate": "Move a server from the mcp or fastmcp package to Nonstick",
}

# The requests in flight alone can pass Python's threshold of new objects, so the collector would
# run in every turn of the event loop and find nothing. It also slows every import.
YOUNG_OBJECTS = 10_000
# Once glibc has freed a block this large, it reuses the memory of smaller ones (mallopt(3), on the
# dynamic threshold). Until then each large message faults in fresh pages, a third of its cost.
# The threshold stops following at 32 MiB.
REUSED_BYTES = 31 * 2**20


def tune_memory() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    bytes(REUSED_BYTES)  # Never written to, so it takes no memory.


def main() -> None:
    tune_memory()
    parser = argparse.ArgumentParser(
        prog="nonstick", description="MCP servers that run on any replica."
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary + ".")
        if sys.argv[1:2] == [name]:
            command = importlib.import_module(f"nonstick.cli.{name}")
            command.configure(subparser)
            try:
                # Options may then stand between the words of a list, as in `call … --json id=1`.
                sys.exit(command.main(subparser.parse_intermixed_args(sys.argv[2:])))
            except NonstickError as error:
                sys.exit(f"nonstick: {error}")
            except KeyboardInterrupt:
                sys.exit(130)
    if parser.parse_args().version:
        print(version("nonstick"))
    else:
        parser.print_help()
        sys.exit(2)
