"""Tiny games that can only be won if a sensor, the memory and both kinds of action really learn."""

import numpy as np
import pytest

from mlagents_transfer.player.games import GAMES
from mlagents_transfer.player.games.game import Game, Scene
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import World
from mlagents_transfer.spec import Actions
from mlagents_transfer.storage.onnx.run import OnnxPolicy
from tests.host import tiny, train


class Echo(Game):
    """Repeat a cue with both actions, for half a point each. Blind play scores 0.5. `state` does not show the cue."""

    behavior = "Echo"
    actions = Actions(1, (3,))
    agents = 16
    max_decisions = 10
    delay = 0

    def __init__(self, agents, rng):
        super().__init__(agents, rng)
        self.cue, self.age = np.zeros((2, agents), int)

    def reset(self, who):
        self.cue[who], self.age[who] = self.rng.choice([-1, 1], len(who)), 0

    def allowed(self, who):
        return np.tile([True, False, True], (len(who), 1))

    def step(self, who, continuous, discrete):
        assert (discrete != 1).all()
        due = self.age[who] == self.delay
        self.age[who] += 1
        return due * 0.5 * ((continuous[:, 0] * self.cue[who] > 0) * 1 + (discrete[:, 0] - 1 == self.cue[who])), due

    def state(self, who):
        return self.rng.random((len(who), 1))

    def extra(self, who):
        return (self.cue[who] * (self.age[who] == 0))[:, None]

    def scene(self, who):
        centres = np.broadcast_to(0.5 * self.extra(who)[:, None], (len(who), 3, 2))
        return Scene(centres, np.full(3, 0.4), np.arange(3), np.zeros((len(who), 2)), np.zeros(len(who)))


class LateEcho(Echo):
    delay = 2


@pytest.fixture(autouse=True)
def games(monkeypatch):
    monkeypatch.setitem(GAMES, "echo", Echo)
    monkeypatch.setitem(GAMES, "late_echo", LateEcho)


def learnt_score(results, trainer, game, sensors, steps=2000, network=None, source=None, **hyperparameters):
    pace = {"num_epoch": 3} if trainer == "ppo_transfer" else {"steps_per_update": 8, "init_entcoef": 0.02}
    config = tiny(trainer, steps, network, learning_rate=0.005, **pace, **hyperparameters)
    trained = train(results, sensors, config, game, sensors, initialize_from=source)
    return play_episodes(World(game, sensors, 200, 1), OnnxPolicy(trained.folder.export, deterministic=True)).mean()
