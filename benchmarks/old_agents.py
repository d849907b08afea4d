"""The sources that the benchmarks of `align` and of the guard start from, and their scale of scores."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.agents import EPISODES, Agent, trained
from mlagents_transfer.cli.scores import SCORING_SEED
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.storage.behavior_folder import BehaviorFolder
from mlagents_transfer.storage.checkpoint import write_checkpoint
from mlagents_transfer.transfer.probe import DEFAULT_STEPS

_WHOLE_PROBE = {"probe_steps": DEFAULT_STEPS}  # which a shipped config gathers, and a run this short would not
OLD_AGENTS = {
    name: Agent(game, sensors, hyperparameters=_WHOLE_PROBE)
    for name, game, sensors in [
        ("3dball", "3dball", "state"),
        ("pole", "pole", "state"),
        ("grid", "grid", "more_state"),
        ("collector", "collector", "more_state"),
        ("hybrid_collector", "hybrid_collector", "more_state"),
    ]
}


@dataclass(frozen=True)
class OldAgent:
    folder: str
    score: float
    random_score: float

    def share(self, score: float) -> float:
        """Of its gain over random play."""
        return (score - self.random_score) / (self.score - self.random_score)


def old_agent(results: Path, trainer: str, name: str, seed: int) -> OldAgent:
    source = trained(results, trainer, name, OLD_AGENTS[name], seed)
    return OldAgent(source.folder, source.score, random_score(OLD_AGENTS[name]))


def with_random_model(results: Path, old: OldAgent) -> str:
    """A copy of its newest checkpoint, with a world model that was never trained."""
    whole = BehaviorFolder(next(path for path in Path(old.folder).iterdir() if path.is_dir())).newest()
    assert whole is not None
    path = results / f"{Path(old.folder).name}-random-model.parts"
    if not path.exists():
        parts = {Path(file).stem: whole.read(Path(file).stem) for file in whole.manifest.files}
        untrained = Graph(whole.manifest.blueprint)
        parts.update({part: untrained.parts[part].state_dict() for part in ("forward", "reward")})
        write_checkpoint(path, whole.manifest, parts)
    return str(path.resolve())


def random_score(agent: Agent) -> float:
    world, rng = agent.world(SCORING_SEED, EPISODES[agent.game]), np.random.default_rng(0)
    actions, count = world.spec.actions, world.game.agents

    def act(_: list[np.ndarray], allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        lots = rng.random((count, actions.options)) + (0 if allowed is None else allowed)
        choices = np.array([branch.argmax(axis=1) for branch in actions.split(lots)], int).reshape(-1, count)
        return rng.uniform(-1, 1, (count, actions.continuous)), choices.T

    return float(play_episodes(world, act).mean())
