"""Finds the server in `FILE[:NAME]`."""

import gc
import importlib
import importlib.util
import logging
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from nonstick.protocol.errors import DefinitionError
lazy from nonstick.server import Server

TARGET_HELP = (
    "a Python file, and the server's variable if it has several: desk.py or desk.py:server"
)


def split_target(target: str) -> tuple[Path, str | None]:
    path, colon, name = target.rpartition(":")
    # A colon may also follow a Windows drive.
    return (Path(path), name) if colon and name.isidentifier() else (Path(target), None)


def load_server(target: str) -> Server:
    path, name = split_target(target)
    _import_nonstick()
    module = _import(path)
    servers = {key: value for key, value in vars(module).items() if isinstance(value, Server)}
    if name is None and len(set(servers.values())) == 1:
        return next(iter(servers.values()))
    for wanted in [name] if name else ["server", "mcp", "app"]:
        if wanted in servers:
            return servers[wanted]
    if not servers:
        raise DefinitionError(f"{path} has no nonstick.Server at its top level")
    choices = ", ".join(f"{path}:{key}" for key in servers)
    problem = f"has no server called `{name}`" if name else "has several servers"
    raise DefinitionError(f"{path} {problem}. Name one: {choices}")


def load_to_serve(target: str) -> Server:
    server = load_server(target)
    configure_logging()
    # What has been loaded stays for good, so the cycle collector need not walk it again.
    gc.collect()
    gc.freeze()
    return server


def find_file(given: Path) -> Path:
    path = given.expanduser().resolve()
    if not path.is_file():
        path = Path(f"{path}.py")
    if not path.is_file():
        raise DefinitionError(f"{given} is not a file")
    return path


def _import_nonstick() -> None:
    """Out of the cycle collector's sight: it would add a fifth to the time, and find nothing."""
    gc.disable()
    importlib.import_module("nonstick.server")
    gc.freeze()
    gc.enable()


def _import(given: Path) -> ModuleType:
    path = find_file(given)
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    # Its neighbours import as they do under `python FILE`, and its package as under `python -m`.
    sys.path.insert(0, str(path.parent))
    if root != path.parent:
        sys.path.insert(0, str(root))
        return importlib.import_module(".".join(parts))
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_server"
    loader: Any = SourceFileLoader(name, str(path))  # Named, as a script may have no `.py`.
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def configure_logging() -> None:
    """After the file has loaded, so that logging which it sets up itself is left as it is."""
    logging.basicConfig(
        level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s"
    )
