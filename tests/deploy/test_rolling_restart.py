import pytest

from tests.deploy.rolling import RollingRestart


@pytest.mark.load
async def test_no_call_is_lost_and_no_effect_repeated(tmp_path, sqlite_url):
    trial = await RollingRestart(tmp_path, sqlite_url).run(passes=1)
    assert (trial.losses, trial.repeats) == ([], [])
    kinds = {"questions", "handles", "tasks", "older clients' questions", "listen streams ended"}
    assert kinds <= trial.counts.keys()
