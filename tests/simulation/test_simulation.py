import pytest

from tests.simulation.invariants import check_history

pytestmark = pytest.mark.slow

BATCHES, SEEDS = 6, 50


@pytest.mark.parametrize("batch", range(BATCHES))
def test_the_invariants_hold(batch):
    happened = set()
    for seed in range(batch * SEEDS, (batch + 1) * SEEDS):
        print(f"make simulate ARGS='1 {seed}'")
        happened |= check_history(seed).happened
    assert happened >= {"store", "slack", "variables", "kill", "lost answer", "pause daily", "edit"}
