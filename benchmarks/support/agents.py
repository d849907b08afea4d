"""An agent before or after an edit: its game, its sensors, its rules and its config."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mlagents.trainers.settings import deep_update_dict

from benchmarks.support.common import exporting_config
from benchmarks.support.in_process import train
from benchmarks.support.sources import SENSORS, STEPS, Source, source
from mlagents_transfer.cli.scores import SCORING_SEED
from mlagents_transfer.player.scoring import play_episodes
from mlagents_transfer.player.world import Rules, World
from mlagents_transfer.storage.onnx.run import OnnxPolicy

EPISODES = {
    "3dball": 200,
    "ball_target": 200,
    "collector": 400,
    "grid": 400,
    "hybrid_collector": 400,
    "pole": 200,
    "rooms": 300,
}
TAUGHT_STEPS = 20_000


@dataclass(frozen=True)
class Agent:
    game: str
    sensors: str
    actions: str = "usual"
    rules: Rules = field(default_factory=Rules)
    network: dict[str, Any] = field(default_factory=dict)
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    behavior: str | None = None

    @property
    def changes(self) -> dict[str, Any]:
        """To a shipped config."""
        return {"network_settings": self.network, "hyperparameters": self.hyperparameters}

    def but(self, **edits: Any) -> "Agent":
        return replace(self, **edits)

    def world(self, seed: int, agents: int | None = None) -> World:
        world = World(self.game, self.sensors, agents, seed, self.actions, self.rules)
        world.game.behavior = self.behavior or world.game.behavior
        return world

    def score(self, model: Path | bytes) -> float:
        """At the agent's own pace, but by the game's usual rewards and length, so that scores can be compared."""
        world = self.but(rules=Rules(pace=self.rules.pace)).world(SCORING_SEED, EPISODES[self.game])
        return float(play_episodes(world, OnnxPolicy(model)).mean())


def trained(results: Path, trainer: str, name: str, agent: Agent, seed: int, taught: bool = False) -> Source:
    """Once for each results folder. One that would take long to train is `taught` by the game's usual source."""
    if agent == Agent(agent.game, SENSORS[agent.game]):
        return source(results, trainer, agent.game, seed)
    run_id = f"source-{trainer}-{name}-{seed}"
    record = results / run_id / "score.json"
    if not record.exists():
        steps = TAUGHT_STEPS if taught else STEPS[agent.game][trainer]
        config, learner = exporting_config(trainer, steps, steps), agent
        deep_update_dict(config["default_settings"], agent.changes)
        if taught:
            teacher = source(results, trainer, agent.game, seed).folder
            config["default_settings"]["hyperparameters"]["transfer_from"] = teacher
            learner = agent.but(sensors=f"{agent.sensors},teacher/{SENSORS[agent.game]}")
        run = train(results, run_id, config, world=learner.world(seed), seed=seed)
        record.write_text(json.dumps(agent.score(run.folder.export)))
    return Source(str((results / run_id).resolve()), json.loads(record.read_text()))
