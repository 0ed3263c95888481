import socket
import subprocess
import sys

import pytest

from nonstick import DefinitionError
from nonstick.cli.loading import load_server
from tests.support.processes import NONSTICK, Replica
from tests.support.wire import Wire, accept

HEAD = "from nonstick import Server\n"
ONE = HEAD + "one = Server('one')\n"
TWO = ONE + "two = Server('two')\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files in the current folder, and undoes what loading them does."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")

    yield write
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.mark.parametrize(
    ("file", "text", "target", "name"),
    [
        ("desk.py", ONE + "alias = one\nif __name__ == '__main__': 1 / 0", "desk.py", "one"),
        ("desk.py", "\ufeff" + ONE, "desk", "one"),
        ("desk.py", TWO, "desk.py:two", "two"),
        ("desk.py", TWO + "mcp = Server('usual')", "desk.py", "usual"),
        ("my desk/a-b.c.py", ONE, "my desk/a-b.c.py", "one"),
        ("json.py", "import json; json.dumps\n" + ONE, "json.py", "one"),
    ],
)
def test_the_server_is_found(write, file, text, target, name):
    write(file, text)
    assert load_server(target).name == name


def test_a_file_imports_its_neighbours_and_its_package(write):
    write("shop/__init__.py", "")
    write("shop/shop_names.py", "NAME = 'shop'")
    imports = "import shop_names\nfrom .shop_names import NAME\n"
    write("shop/desk.py", HEAD + imports + "server = Server(NAME + shop_names.NAME)")
    assert load_server("shop/desk.py").name == "shopshop"


@pytest.mark.parametrize(
    ("text", "target", "problem"),
    [
        (ONE, "other.py", "other.py is not a file"),
        (ONE, "/", "is not a file"),
        ("server = 5", "desk.py", "no nonstick.Server"),
        (TWO, "desk.py", "several servers. Name one: desk.py:one, desk.py:two"),
        (ONE, "desk.py:two", "no server called `two`"),
    ],
)
def test_a_bad_target_says_why(write, text, target, problem):
    write("desk.py", text)
    with pytest.raises(DefinitionError, match=problem):
        load_server(target)


def failure(*arguments):
    command = [*NONSTICK, "run", *arguments]
    run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert run.returncode != 0 and not run.stdout
    return run.stderr


def test_a_mistake_is_one_line(write):
    assert failure("desk.py") == "nonstick: desk.py is not a file\n"


def test_a_broken_file_shows_its_line(write):
    write("desk.py", ONE + "def (")
    assert 'desk.py", line 3' in failure("desk.py")


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_port_in_use(write, workers):
    write("desk.py", ONE)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = failure("desk.py", "--port", str(taken.getsockname()[1]), "--workers", workers)
    assert "already in use" in said and "Traceback" not in said


async def test_workers_share_a_port_and_a_store(write, tmp_path):
    tool = "import os\none.add_tool(lambda: os.getpid(), 'pid')\n"
    write("desk.py", ONE + tool + "one.add_tool(lambda: 'done', 'act', confirm='Sure?')")
    replica = Replica("desk.py", tmp_path)
    replica.command += ["--workers", "2"]
    replica.launch()
    try:
        replica.wait_until_ready()
        async with Wire(replica.url) as wire:
            asked, pids = await wire.call("act"), set()
            while len(pids) < 2:
                pids.add((await wire.call("pid")).text)
                assert (await wire.answer(asked, accept())).text == "done"
    finally:
        code = replica.terminate()
    assert code == 0 and f"Serving one on {replica.url}\nStore: sqlite://" in replica.log
