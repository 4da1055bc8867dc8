"""What counts as computing. The time is made up, so nothing here waits."""

import pytest

from planwave.system.idleness import Idleness


@pytest.mark.parametrize(
    ("used", "idle"),
    [
        (lambda sample: 0.01, True),
        (lambda sample: 0.3 * (sample % 40 == 0), True),
        (lambda sample: 0.5 * (sample % 100 < 8), False),
    ],
    ids=["timers", "a burst every 20 s", "4 s of work every 50 s"],
)
def test_a_waiting_programs_own_bursts_are_no_work(tmp_path, used, idle):
    watch, total, over = Idleness(60, [tmp_path]), 0, False
    for sample in range(600):
        total += used(sample)
        over |= watch.is_over(0.5, 0, total)
    assert over == idle
