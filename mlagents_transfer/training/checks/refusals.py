"""Defers a behaviour's refusal until the other behaviours have been checked, so that one launch reports them all."""

import contextlib
from typing import Any, Protocol

import numpy as np
from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.policy import Policy
from mlagents.trainers.torch_entities.action_log_probs import LogProbsTuple
from mlagents_envs.base_env import DecisionSteps

from mlagents_transfer.errors import Refusal
from mlagents_transfer.storage.behavior_folder import BehaviorFolder, check_name
from mlagents_transfer.training.checks.retry import OwnSource, with_retry
from mlagents_transfer.training.host.ending import ending

LONGEST_WAIT = 3000  # steps of the game, for a behaviour that seldom requests a decision. A survey may take 2,000.


class Behavior(Protocol):
    brain_name: str
    folder: BehaviorFolder
    load: bool

    @property
    def may_yet_refuse(self) -> bool: ...

    @property
    def has_work_to_save(self) -> bool: ...


class Refusals:
    def __init__(self) -> None:
        self.begin()

    def begin(self) -> None:
        self.behaviors: list[Behavior] = []
        self._found: dict[str, Refusal] = {}
        self._waited, self._is_told = 0, False
        self._saving: list[str] | None = None  # the behaviours that had work to save before the first refusal

    def add(self, behavior: Behavior, refusal: Refusal) -> None:
        if self._saving is None:
            self._saving = [each.brain_name for each in self.behaviors if each.has_work_to_save]
        self._found.setdefault(behavior.brain_name, refusal)
        ending.was_refused = True

    def has(self, behavior: str) -> bool:
        return behavior in self._found

    def let_save(self, behavior: str) -> bool:
        """Returns False for a refused behaviour, and for one that is running only so that it can be checked."""
        return not self.has(behavior) and (self._saving is None or behavior in self._saving)

    def note_game_step(self) -> None:
        self._waited += bool(self._found)

    def raise_when_all_are_known(self) -> None:
        if self._found and (self._waited > LONGEST_WAIT or not any(each.may_yet_refuse for each in self.behaviors)):
            self.raise_now()

    def raise_now(self) -> None:
        """Raises the collected refusals as one, unless they were raised already."""
        if not self._found or self._is_told:
            return
        self._is_told, first = True, self.behaviors[0]
        refusal = self._joined()
        if first.load:
            raise refusal
        stock = ending.started - {each.brain_name for each in self.behaviors}  # They save however the run ends.
        saved = [name for name in self._saving or () if not self.has(name)] + sorted(stock) * ending.has_stepped
        for each in self.behaviors if saved else ():  # --resume restarts a behaviour only if its folder exists.
            with contextlib.suppress(Refusal):
                check_name(each.brain_name)
                each.folder.path.mkdir(parents=True, exist_ok=True)
        raise with_retry(refusal, first.folder.run, saved)

    def _joined(self) -> Refusal:
        found = sorted(self._found.items())
        # A run that is its own source needs a new id, whatever else is wrong.
        leading = max(self._found.values(), key=lambda each: isinstance(each, OwnSource))
        if len(self.behaviors) == 1:
            return leading
        return leading.reworded("\n\n".join(f"{name} cannot start. {refusal}" for name, refusal in found))


refusals = Refusals()


class IdlePolicy(Policy):
    """The policy of a refused behaviour. Its agents take a default action while the other behaviours are checked."""

    def get_action(self, decision_requests: DecisionSteps, worker_id: int = 0) -> ActionInfo:
        refusals.raise_when_all_are_known()
        action = self.behavior_spec.action_spec.empty_action(len(decision_requests))
        for branch, blocked in enumerate(decision_requests.action_mask or ()):
            action.discrete[:, branch] = np.argmin(blocked, axis=1)
        outputs = {"action": action, "log_probs": LogProbsTuple(continuous=np.zeros((len(decision_requests), 0)))}
        return ActionInfo(action, action, outputs, list(decision_requests.agent_id))

    def get_weights(self) -> list[Any]:
        """Exists only because self-play calls it."""
        return []

    def load_weights(self, values: list[Any]) -> None:
        pass
