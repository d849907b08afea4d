"""What the algorithms that learn from a replay buffer share."""

from collections.abc import Iterator

from mlagents.trainers.settings import TrainerSettings

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import LONGEST_CHUNK, Chunk
from mlagents_transfer.experience.replay import Replay
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.training.optimizer import Curves, TransferOptimizer


class OffPolicyOptimizer(TransferOptimizer):
    def __init__(self, graph: Graph, settings: TrainerSettings, attaches_model: bool, seed: int) -> None:
        super().__init__(graph, settings, attaches_model, seed)
        self.replay = self.replay_class(
            graph.blueprint.spec, graph.blueprint.sizes.memory_size, self.rows_held(settings)
        )
        self._steps_taken_in = 0
        self._updates_due = self._signal_updates_due = 0.0

    @property
    def replay_class(self) -> type[Replay]:
        return Replay

    @staticmethod
    def rows_held(settings: TrainerSettings) -> int:
        return max(min(settings.hyperparameters.buffer_size, 2 * settings.max_steps), 2 * LONGEST_CHUNK)

    def take_over(self, earlier: TransferOptimizer) -> None:
        assert isinstance(earlier, OffPolicyOptimizer)
        self.replay, self._steps_taken_in = earlier.replay, earlier._steps_taken_in

    def add(self, chunk: Chunk) -> None:
        self.replay.add(chunk)
        self._steps_taken_in += len(chunk)

    def is_ready(self, decisions: int) -> bool:
        # Updates keep pace with the decisions, not with the trajectories, which arrive in bursts. And none are owed
        # for the time before the first: catching up would freeze the Editor.
        options = self.hyperparameters
        if self._steps_taken_in >= max(options.batch_size, options.buffer_init_steps):
            self._updates_due += decisions / options.steps_per_update
        return self._updates_due >= 1

    def batches(self) -> Iterator[Batch]:
        while self._updates_due >= 1:
            self._updates_due -= 1
            yield self.draw()

    def draw(self) -> Batch:
        return self.replay.sample(self.rng, self.batch_width, self.sequence_length)

    def beside_update(self, batch: Batch) -> Iterator[Curves]:
        options = self.hyperparameters
        self._signal_updates_due += options.steps_per_update / (
            options.reward_signal_steps_per_update or options.steps_per_update
        )
        while self.signals and self._signal_updates_due >= 1:
            self._signal_updates_due -= 1
            yield from super().beside_update(self.replay.sample(self.rng, options.batch_size))
        yield from self.clone()

    def completed(self, batch: Batch) -> Batch:
        return super().completed(batch).with_extras({each.name: each.rewards(batch) for each in self.signals})

    def move_targets(self) -> None:
        super().move_targets()
        for target in sorted(self.graph.targets - {"target_encoder"}):
            self.graph.polyak_update(target, self.hyperparameters.tau)
        for signal in self.signals:
            signal.move_target(self.hyperparameters.tau)

    def state(self) -> dict[str, Tensors]:
        replay = {"replay": self.replay.state()} if self.hyperparameters.save_replay_buffer else {}
        return {**super().state(), **replay}

    def restore(self, checkpoint: Checkpoint) -> None:
        super().restore(checkpoint)
        if checkpoint.has("replay"):
            self.replay.restore(checkpoint.read("replay"))
            self._steps_taken_in = self.replay.steps
        elif self.anchor is None:  # its failures went with its replay buffer
            self.anchor_here()
