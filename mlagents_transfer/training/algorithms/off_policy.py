"""The base class of the algorithms that learn from a replay buffer."""

from collections.abc import Iterator, Sequence

from mlagents_transfer.experience.batch import Batch
from mlagents_transfer.experience.chunk import LONGEST_CHUNK, Chunk
from mlagents_transfer.experience.replay import Replay
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.objectives.imitation import Labels
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.training.algorithms.algorithm import Algorithm, AlgorithmSettings

# Where steps_per_update is unset. About this many updates fit into one step of a game, so few agents get them for free.
UPDATES_PER_GAME_STEP, STEPS_PER_UPDATE = 4, (1, 4)
# A policy that follows a critic which has seen too little settles for an odd way to move. So where buffer_init_steps is
# unset, learning waits for this many steps for each pair of continuous actions, but not for much of a short run.
STEPS_PER_ACTION_PAIR, LONGEST_WAIT, WAITING_SHARE = 150, 5000, 1 / 20
REFILL_SHARE = 1 / 5  # of the steps that a critic has learnt from, which a replay that was lost has to hold again
MOST_SAVED_BYTES = 100_000_000  # of the replay's newest rows, where save_replay_buffer is unset


class OffPolicy(Algorithm):
    clones_after_each_batch = True

    def __init__(self, graph: Graph, settings: AlgorithmSettings, seed: int) -> None:
        super().__init__(graph, settings, seed)
        blueprint = graph.blueprint
        rows = self.rows_held(settings)
        self.replay = self.replay_class(blueprint.spec, blueprint.sizes.memory_size, rows, blueprint.privileged)
        self.replay.label_size = Labels.size(blueprint.spec.actions)
        self._steps_added = self._steps_lost = 0
        self._steps_per_update = self.hyperparameters.steps_per_update or STEPS_PER_UPDATE[1]
        self._updates_due = self._updates_put_off = self._signal_updates_due = 0.0

    @property
    def replay_class(self) -> type[Replay]:
        return Replay

    @property
    def steps_before_learning(self) -> int:
        asked, pairs = self.hyperparameters.buffer_init_steps, self.graph.policy.actions.continuous**2
        usual = min(STEPS_PER_ACTION_PAIR * pairs, self._longest_wait) - self.mode.inherited_steps
        return max(usual if asked is None else asked, self._steps_to_refill)

    @property
    def _longest_wait(self) -> int:
        return min(LONGEST_WAIT, int(WAITING_SHARE * self.max_steps))

    @property
    def _steps_to_refill(self) -> int:
        """A trained critic would forget all that a nearly empty replay lacks (Zhou et al., 2024)."""
        lost = int(REFILL_SHARE * (self.mode.inherited_steps + self._steps_lost))
        return min(lost, self._longest_wait, self.replay.capacity // 2)

    @property
    def lacks_experience(self) -> bool:
        return self._steps_added < self._steps_to_refill

    @staticmethod
    def rows_held(settings: AlgorithmSettings) -> int:
        return max(min(settings.hyperparameters.buffer_size, 2 * settings.max_steps), 2 * LONGEST_CHUNK)

    @property
    def replayed(self) -> Replay:
        return self.replay

    def inherit_replay(self, rows: Tensors) -> None:
        if rows.keys() >= set(self.replay.extras):  # A cost that has been given a limit since was not stored.
            self.replay.inherit(rows)
            self._steps_added = self.replay.steps

    def keep_extras(self, names: Sequence[str]) -> None:
        self.replay.keep_extras(names)

    def add(self, chunk: Chunk) -> None:
        self.replay.add(chunk)
        self._steps_added += len(chunk)

    def is_ready(self, decisions: int) -> bool:
        # Updates are paced by decisions, since trajectories arrive in bursts. Those that a refill has put off are made
        # up for at the same pace, since catching up at once would freeze the Unity Editor.
        options = self.hyperparameters
        if options.steps_per_update is None and decisions:
            fewest, most = STEPS_PER_UPDATE
            self._steps_per_update = min(max(max(self.agents, decisions) / UPDATES_PER_GAME_STEP, fewest), most)
        updates = decisions / self._steps_per_update
        if self._steps_added >= max(options.batch_size, self.steps_before_learning):
            made_up = min(updates, self._updates_put_off)
            self._updates_due, self._updates_put_off = (
                self._updates_due + updates + made_up,
                self._updates_put_off - made_up,
            )
        elif self.lacks_experience:
            self._updates_put_off += updates
        return self._updates_due >= 1

    def batches(self) -> Iterator[Batch]:
        while self._updates_due >= 1:
            self._updates_due -= 1
            yield self.draw()

    def draw(self) -> Batch:
        return self.replay.sample(self.rng, self.batch_width, self.sequence_length)

    def signal_batches(self, batch: Batch) -> Iterator[Batch]:
        options = self.hyperparameters
        steps_per_update = options.reward_signal_steps_per_update or self._steps_per_update
        self._signal_updates_due += self._steps_per_update / steps_per_update
        while self._signal_updates_due >= 1:
            self._signal_updates_due -= 1
            yield self.replay.sample(self.rng, options.batch_size)

    def completed(self, batch: Batch) -> Batch:
        rewards = {each.name: each.rewards(batch) for each in self.signals}
        return batch.with_extras({**rewards, **{f"{each.name}.weight": each.weights(batch) for each in self.signals}})

    def move_targets(self) -> None:
        super().move_targets()
        for target in sorted(self.graph.targets - {"target_encoder"}):
            self.graph.polyak_update(target, self.hyperparameters.tau)
        for signal in self.signals:
            signal.move_target(self.hyperparameters.tau)

    def take_over(self, earlier: "OffPolicy") -> None:
        earlier.replay.forget_inherited()
        self.replay, self._steps_added = earlier.replay, earlier.replay.steps

    def state(self) -> dict[str, Tensors]:
        asked = self.hyperparameters.save_replay_buffer
        most_rows = MOST_SAVED_BYTES // self.replay.row_bytes if asked is None else None
        return {} if asked is False else {"replay": self.replay.state(most_rows)}

    def restore(self, checkpoint: Checkpoint) -> None:
        saved = checkpoint.read("replay") if checkpoint.has("replay") else {}
        # A cost that has been given a limit since was not stored.
        if saved and saved.keys() >= set(self.replay.extras):
            self.replay.restore(saved)
            self._steps_added = self.replay.steps
        self._steps_lost = max(checkpoint.manifest.step - self._steps_added, 0)
