"""Plays a policy in a game, with no trainer and no wire."""

from collections.abc import Callable

import numpy as np

from mlagents_transfer.player.world import World

# (observations, action mask) -> (continuous actions, discrete actions)
Act = Callable[[list[np.ndarray], np.ndarray | None], tuple[np.ndarray, np.ndarray]]


def play_episodes(world: World, act: Act) -> np.ndarray:
    """The score of each agent's first episode. One each, so that short episodes count no more than long ones."""
    scores = np.zeros(world.game.agents)
    playing = world.everyone
    while len(playing):
        # Everyone is asked every time, so that a policy with memory finds each agent in the same row.
        continuous, discrete = act(world.observations, world.allowed())
        reward, over, _ = world.step(playing, continuous[playing], discrete[playing])
        scores[playing] += reward
        playing = playing[~over]
    return scores
