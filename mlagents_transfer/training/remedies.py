"""Carries out the guard's verdict, as far as the config leaves that open, and says so in one line."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mlagents_envs.logging_util import get_logger

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.training.run import Run
from mlagents_transfer.training.starter import RunStarter
from mlagents_transfer.transfer.guard import Outcome, Verdict
from mlagents_transfer.transfer.planning.plan import TransferRequest

logger = get_logger(__name__)

_WORLD = frozenset({"encoder", "action_encoder", "forward", "inverse"})  # what no reward has a part in


def apply_verdict(
    verdict: Verdict, run: Run, starter: RunStarter, source: Checkpoint | None, keep_model: Callable[[], Path]
) -> Run | None:
    """The run that takes over, if any. A resumed run has no `source` any more."""
    finding, request = f"{run.behavior}, step {run.method.steps}: {verdict.why}.", starter.request
    if verdict.outcome in (Outcome.WAIT, Outcome.UNDECIDED):
        logger.info(f"{finding} The source is kept.")
        return None
    if verdict.outcome == Outcome.KEEP:
        if verdict.why:
            model = "is refitted" if "forward" in run.plan.trainable else "stays frozen, as the config asks"
            logger.info(f"{finding} The policy is kept, and the world model {model}.")
        return None
    if verdict.outcome == Outcome.RELEASE:
        run.method.is_released, run.optimizer.anchor, run.retention = True, None, None
        logger.warning(f"{finding} The policy is kept, but is free to move far from the source's.")
        return None
    if obstacle := _obstacle(request):
        logger.warning(
            f"{finding} The source seems to hurt, but stays, since the config has `{obstacle}`. Remove that."
        )
        return None

    successor, saved = None, _kept_model(keep_model)
    if verdict.outcome == Outcome.REALIGN and source is not None:
        with contextlib.suppress(Refusal):  # such as for a source without a probe
            successor = starter.realigned(
                source,
                replace(request, action_map=run.action_map),
                f"{finding} Values may have been reordered or rescaled, so `align` takes over. {saved}",
            )
    if successor is None:
        kept = run.plan.loaded & (_pinned(request) | (_WORLD if verdict.outcome == Outcome.RELEARN else frozenset()))
        successor = starter.without_source(run, kept)
        fate = f"Only these parts are kept: {', '.join(sorted(kept))}." if kept else "It starts afresh."
        logger.warning(f"{finding} The source is dropped. {fate} {saved}")
    successor.run_uuid = run.run_uuid
    successor.method.take_over(run.method)
    successor.optimizer.take_over(run.optimizer)
    return successor


def _kept_model(keep_model: Callable[[], Path]) -> str:
    try:
        return f"The model from before this is kept as {keep_model()}"
    except OSError as error:
        return f"The model from before this could not be kept ({error}). The source's own files are untouched."


def _pinned(request: TransferRequest) -> frozenset[str]:
    return frozenset(
        name for name, part in PARTS.items() if request.load.get(part.group) or request.train.get(part.group) is False
    )


def _obstacle(request: TransferRequest) -> str | None:
    """What the user set that dropping the policy would override."""
    if request.method != "auto":
        return f"transfer_method: {request.method}"
    if request.load.get("policy"):
        return "load_policy: true"
    return "train_policy: false" if request.train.get("policy") is False else None
