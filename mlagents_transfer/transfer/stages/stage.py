"""What a stage is: a stretch of a run in which it is settled who plays, and what learns."""

from typing import Any, ClassVar

from mlagents_transfer.experience.chunk import Actor, Chunk
from mlagents_transfer.objectives.mode import TrainingMode
from mlagents_transfer.scoring.play_off import few_agents
from mlagents_transfer.scoring.turns import Shares
from mlagents_transfer.storage.checkpoint import Checkpoint, Tensors
from mlagents_transfer.transfer.decisions import Decisions
from mlagents_transfer.transfer.run import Run


class Stage:
    """As it stands, the policy plays, everything learns, and the stage never ends."""

    name: ClassVar[str] = ""
    trains_policy_itself: ClassVar[bool] = False  # in place of the algorithm. The guard waits until it is done.
    is_on_trial: ClassVar[bool] = False  # whether it compares scores, so that self-play must keep to one opponent

    def __init__(self, run: Run) -> None:
        self.run = run

    def begin(self) -> None:
        """A stage is either begun or restored. Only a method's first stage may read `run.origin`."""

    def mode(self) -> TrainingMode:
        run = self.run
        learning = run.plan.trainable if run.check is None else frozenset()
        return TrainingMode(learning, run.inherited_steps, run.method.teaches or run.method.fits)

    @property
    def is_worth_saving(self) -> bool:
        """Whether the agent has what the source could give. The run is saved at the moment when this becomes true."""
        return self.run.is_checked

    def shares(self) -> Shares:
        """Says who plays besides the policy: here, the random play that the probe or the guard needs."""
        run = self.run
        wanted = run.guard.play_off.shares if run.guard is not None else {}
        return {Actor.PROBE: few_agents(run.probe.share, run.evaluator), **wanted}

    def act(self, decisions: Decisions) -> None:
        """May overwrite the actions that go to the game. Each of the `shares` has had its say by then."""

    def end_episode(self, agent: str) -> None:
        """Is called at the moment when it ends, which is before its last chunk arrives."""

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
