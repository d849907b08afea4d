"""Runs a policy in a game directly, with no trainer and no gRPC connection."""

from collections.abc import Callable

import numpy as np

from mlagents_transfer.player.world import World

# (observations, action mask) -> (continuous actions, discrete actions)
Act = Callable[[list[np.ndarray], np.ndarray | None], tuple[np.ndarray, np.ndarray]]


def play_episodes(world: World, act: Act) -> np.ndarray:
    """Returns the score of each agent's first episode. Taking one each avoids a bias towards short episodes."""
    scores = np.zeros(world.game.agents)
    playing = world.everyone
    while len(playing):
        # Finished agents stay in the batch, so that a recurrent policy finds each agent in the same row.
        continuous, discrete = act(world.observations, world.allowed())
        reward, over, _ = world.step(playing, continuous[playing], discrete[playing])
        scores[playing] += reward
        playing = playing[~over]
    return scores
