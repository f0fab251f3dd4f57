import pytest

from karmada_sched.kube.gathering import Gathering


def test_a_quiet_fleet_is_read_without_delay():
    gathering = Gathering()
    assert not any(gathering.pause_after(1, n / 50, (n + 1) / 50) for n in range(200))


def test_the_watches_of_a_busy_fleet_all_read_at_one_moment_until_it_calms_down():
    gathering = Gathering()
    gathering.pause_after(30, 9.75, 10.01)
    assert gathering.pause_after(1, 9.75, 10.05) == pytest.approx(0.2)
    assert gathering.pause_after(1, 10.05, 10.26) == pytest.approx(0.24)
    assert gathering.pause_after(0, 10.05, 10.27) == 0
    assert gathering.pause_after(1, 10.26, 10.51) == 0


def test_a_flood_is_read_before_it_piles_up():
    assert Gathering().pause_after(640, 10.0, 10.01) == pytest.approx(0.001)
