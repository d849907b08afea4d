"""The one learning curve among the tests. benchmarks/learning has the others."""

import pytest

from tests.echo import games, learnt_score  # noqa: F401
from tests.host import TRAINERS

PPO, SAC = TRAINERS


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("trainer", "sensors"), [(PPO, "extra_after"), (SAC, "extra_after"), (PPO, "entities"), (SAC, "camera:side=20")]
)
def test_each_kind_of_sensor_is_learnt(tmp_path, trainer, sensors):
    assert learnt_score(tmp_path, trainer, "echo", sensors) > 0.95
