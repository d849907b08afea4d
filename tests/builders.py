"""Small agents, networks and experience, made to order."""

from dataclasses import replace

import numpy as np
import torch

from mlagents_transfer.experience.chunk import LABEL, Chunk
from mlagents_transfer.experience.columns import step_columns
from mlagents_transfer.experience.replay import Replay
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.imitation import Labels
from mlagents_transfer.plugin import TRAINERS
from mlagents_transfer.spec import Actions, AgentSpec, Sensor
from mlagents_transfer.training.configuration import make_blueprint
from mlagents_transfer.training.optimizer import TransferOptimizer
from tests.host import parse, tiny

VECTOR = Sensor("VectorSensor_size5", (5,))
CAMERA = Sensor("CameraSensor", (3, 20, 24))
ENTITIES = Sensor("BufferSensor", (4, 3))
HYBRID = Actions(2, (3, 2))
BRANCHES = Actions(0, (3, 2))
MEMORY = {"memory": {"memory_size": 8, "sequence_length": 4}}
EVERY_SWITCH = {
    "use_var_encoder": True,
    "with_prior": True,
    "use_var_predict": True,
    "use_inverse_model": True,
    "use_bisim": True,
    "action_layers": 1,
}


ALGORITHMS = {trainer.name: trainer.algorithm_class for trainer in TRAINERS}


def optimizer_for(
    trainer="ppo_transfer", sensors=(VECTOR,), actions=HYBRID, attached=False, earlier=None, privileged=(), **config
):
    settings = parse(tiny(trainer, **config)).default_settings
    algorithm = ALGORITHMS[trainer]
    graph = Graph(make_blueprint(AgentSpec(tuple(sensors), actions), settings, algorithm, earlier, privileged))
    return TransferOptimizer(algorithm, graph, settings, attached, seed=0)


def in_mode(optimizer, **changes):
    optimizer.set_mode(replace(optimizer.algorithm.mode, **changes))


@torch.no_grad()
def labelled(graph, batch):
    """Gives each step the label that this graph would, as a teacher."""
    z = graph.encoder([batch.now(frames) for frames in batch.observations])
    distribution, _ = graph.policy(z, batch.now(batch.allowed), batch.policy_memory, batch.length)
    return batch.with_extras({LABEL: torch.cat(Labels.of(graph.policy, distribution, z[:, :0]), dim=1)})


def graph_for(*arguments, **config):
    return optimizer_for(*arguments, **config).graph


def frames_for(sensors, rows, rng):
    return [
        (rng.integers(256, size=shape) / 255 if len(shape) == 4 else rng.normal(1, 2, shape)).astype(np.float32)
        for shape in ((rows, *sensor.shape) for sensor in sensors)
    ]


def tensors(arrays):
    return [torch.from_numpy(array) for array in arrays]


def chunk_for(spec, steps, rng=None, memory_size=0, agent="a", episode=0, start=0, ended=False, frames=None, **given):
    rng = rng or np.random.default_rng(0)
    columns = {
        name: (rng.uniform(-1, 1, (steps, *shape)) if kind is np.float32 else np.zeros((steps, *shape))).astype(kind)
        for name, (shape, kind) in step_columns(spec, memory_size).items()
    }
    columns["allowed"][:] = True
    columns["actor"] = np.zeros(steps)
    for branch, size in enumerate(spec.actions.branches):
        columns["discrete"][:, branch] = rng.integers(size, size=steps)
    columns.update({name: np.array(column) for name, column in given.items()})
    return Chunk(agent, episode, start, frames or frames_for(spec.sensors, steps + 1, rng), columns, ended)


def batch_for(graph, width=6, length=1):
    spec, memory_size = graph.blueprint.spec, graph.blueprint.sizes.memory_size
    replay, privileged = Replay(spec, memory_size, 100, graph.blueprint.privileged), graph.blueprint.privileged
    chunk = chunk_for(spec, 40, memory_size=memory_size)
    replay.add(replace(chunk, privileged=frames_for(privileged, 41, np.random.default_rng(2))))
    extras = {name: replay.data[name] for name in ("sample", "log_prob")}
    extras.update({"advantage": replay.data["reward"], "return": replay.data["reward"]})
    return replay.batch(np.arange(width) * length, length, extras)


def scramble(graph, frames=None):
    """Gives every weight and statistic a value of its own, as training would."""
    graph.record(frames or frames_for(graph.blueprint.critic_sensors, 300, np.random.default_rng(1)), graph.parts)
    for encoder in filter(None, (graph.encoder, graph.trunk)):
        encoder.refresh()
    for part in graph.parts.values():
        for parameter in part.parameters():
            parameter.data += 0.05 * torch.randn_like(parameter)
    return graph


def snapshot(graph):
    return {
        name: {key: value.clone() for key, value in part.state_dict().items()} for name, part in graph.parts.items()
    }


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


def changed(before, graph):
    return {name for name, state in snapshot(graph).items() if not same(state, before.get(name, {}))}


def reached_by(loss, graph):
    """The parts that get a gradient from a loss."""
    for part in graph.parts.values():
        part.zero_grad()
    loss.backward(retain_graph=True)
    return {
        name
        for name, part in graph.parts.items()
        if any(each.grad is not None and each.grad.any() for each in part.parameters())
    }
