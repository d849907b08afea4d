"""A weak learner passes any game whose reward follows its action at once. Here it comes six steps later."""

import numpy as np
import pytest

from mlagents_transfer.player.games import GAMES
from mlagents_transfer.player.games.game import Game
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from tests.host import tiny, train


class Fuse(Game):
    """The first action must match a cue. That costs a little at once, and pays only when the fuse has burnt down.

    So a learner that passes no value back scores 0, and so does one that ignores the cue. The best score is 0.9.
    """

    behavior, agents, max_decisions, delay = "Fuse", 16, 20, 6
    actions = Actions(0, (3,))

    def __init__(self, agents, rng):
        super().__init__(agents, rng)
        self.cue, self.age, self.lit = np.zeros((3, agents))

    def reset(self, who):
        self.cue[who], self.age[who], self.lit[who] = self.rng.choice([-1, 1], len(who)), 0, 0

    def step(self, who, continuous, discrete):
        pushed = discrete[:, 0] - 1 if self.actions.branches else continuous[:, 0]
        is_first, is_over = self.age[who] == 0, self.age[who] == self.delay
        self.lit[who] += is_first * pushed
        self.age[who] += 1
        return is_over * self.lit[who] * self.cue[who] - 0.1 * is_first * abs(pushed), is_over

    def state(self, who):
        return np.column_stack([self.cue[who], self.lit[who], self.age[who] == 0, self.age[who]])

    def extra(self, who):
        return self.state(who)

    def scene(self, who):
        raise NotImplementedError


class StickFuse(Fuse):
    actions = Actions(1)


ON_POLICY = {"steps": 5000, "num_epoch": 4, "learning_rate": 0.003, "learning_rate_schedule": "constant"}
OFF_POLICY = {"steps": 3000, "steps_per_update": 3, "learning_rate": 0.003, "learning_rate_schedule": "constant"}


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("trainer", "game", "keys"),
    [
        ("ppo_transfer", StickFuse, ON_POLICY),
        ("poca_transfer", Fuse, ON_POLICY),
        ("sac_transfer", StickFuse, OFF_POLICY),
        ("sac_transfer", Fuse, OFF_POLICY),
        ("dqn_transfer", Fuse, OFF_POLICY),
    ],
)
def test_a_reward_that_comes_late_is_earned(tmp_path, monkeypatch, trainer, game, keys):
    monkeypatch.setitem(GAMES, "fuse", game)
    trained = train(tmp_path, "v1", tiny(trainer, network={"hidden_units": 32}, **keys), "fuse", "state")
    model = OnnxPolicy(trained.folder.export, deterministic=True)
    assert play_episodes(World("fuse", "state", 100, 1), model).mean() > 0.7
