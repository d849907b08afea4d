"""What a stage is: a stretch of a run in which it is settled who plays, and what learns."""

from dataclasses import replace
from typing import Any, ClassVar

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.transfer.method import Decisions
from mlagents_transfer.transfer.run import Run

ACTING_PARTS = frozenset({"encoder", "policy", "entropy"})


class Stage:
    """As it stands, the policy plays, everything learns, and the stage never ends."""

    name: ClassVar[str] = ""
    source_actor: ClassVar[Actor] = Actor.POLICY  # whose play shows the guard the source's skill
    trains_policy_itself: ClassVar[bool] = False  # in place of the algorithm
    is_on_trial: ClassVar[bool] = False  # whether it compares scores, so that self-play must keep to one opponent

    label_size = 0

    def __init__(self, run: Run) -> None:
        self.run = run

    def begin(self) -> None:
        """A stage is either begun or restored. Only a method's first stage may read `run.origin`."""

    def mode(self) -> TrainingMode:
        run = self.run
        return TrainingMode(run.method.may_train(), run.inherited_steps, keeps_latent=run.method.fits)

    def critic_mode(self, critic_learns: bool) -> TrainingMode:
        """The mode in which the algorithm leaves the encoder and the policy alone."""
        mode = Stage.mode(self)
        return replace(mode, learning=mode.learning - ACTING_PARTS if critic_learns else frozenset())

    @property
    def is_worth_saving(self) -> bool:
        """Whether the agent has what the source could give. The run is saved at the moment when this becomes true."""
        return self.run.is_checked

    def act(self, decisions: Decisions) -> None:
        """Lets those agents play at random that the guard or the probe needs."""
        run, probe, agents = self.run, self.run.probe, decisions.squads
        if run.guard is not None and run.guard.wants_random_play:
            decisions.play_at_random(probe.choose_episodes(agents, run.evaluator), Actor.PROBE, run.graph, run.rng)
        elif not probe.is_whole:
            decisions.play_at_random(probe.choose(agents), Actor.PROBE, run.graph, run.rng)
        elif run.guard is not None:
            probe.note_playing(agents)

    def end_episode(self, agent: str) -> None:
        """Is called at the moment when it ends, which is before its last chunk arrives."""

    def end_turn(self, squad: str) -> None:
        """Is called when the episode of one of `Decisions.squads` ends."""

    def observe(self, chunk: Chunk) -> None:
        """Is called with each piece of play."""

    def advance(self, final: bool) -> bool:
        """Does its own work, between two of the game's steps, and returns whether it is done."""
        return False

    def state(self) -> dict[str, Any]:
        """What resuming needs, as JSON."""
        return {}

    def parts(self) -> dict[str, Tensors]:
        """What resuming needs, as tensors."""
        return {}

    def restore(self, state: dict[str, Any], checkpoint: Checkpoint) -> None:
        """Reads back what `state` and `parts` gave."""
