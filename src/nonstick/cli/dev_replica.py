"""What each replica of `nonstick dev` runs."""

import argparse
import sys
import traceback
from pathlib import Path

from nonstick.cli import tune_memory
from nonstick.cli.loading import load_to_serve
from nonstick.protocol.errors import NonstickError
from nonstick.replicas import exit_with_parent

_OWN_CODE = (str(Path(__file__).parent), "<frozen importlib")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("target")
    parser.add_argument("--port", type=int)
    args = parser.parse_args()
    exit_with_parent()
    tune_memory()
    try:
        server = load_to_serve(args.target)
    except Exception as error:
        sys.exit(_explain(error))
    server.run("http", port=args.port)


def _explain(error: Exception) -> str:
    """The traceback from where the author's code begins."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith(_OWN_CODE):
        frames = frames.tb_next
    if frames is None and isinstance(error, NonstickError):
        return str(error)
    return "".join(traceback.format_exception(type(error), error, frames))


if __name__ == "__main__":
    main()
