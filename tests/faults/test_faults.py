import pytest

from tests.faults.trial import Trial
from tests.support.store_fixtures import new_store


@pytest.mark.load
@pytest.mark.timeout(300)
@pytest.mark.parametrize("kind", ["sqlite", "redis", "postgres"])
async def test_nothing_is_done_twice_lost_or_left_hanging(request, tmp_path, kind):
    url = new_store(request, kind, tmp_path)
    store = None if kind == "sqlite" else request.getfixturevalue(f"{kind}_server")
    trial = Trial(tmp_path, url, store, lease_seconds=0.5)
    await trial.run(50, clients=12, between_faults=16)
    assert trial.violations == []
    assert trial.faults.keys() == {"kill", "pause", "restart", "crash_store"}
