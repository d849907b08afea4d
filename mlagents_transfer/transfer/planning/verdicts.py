"""Acts on the guard's verdict about the source, as far as the config allows, and logs what was done."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from mlagents_transfer.errors import Refusal
from mlagents_transfer.networks.blueprint import PARTS
from mlagents_transfer.networks.graph import Graph
from mlagents_transfer.storage.checkpoint import Checkpoint
from mlagents_transfer.transfer.guard import Outcome, Verdict
from mlagents_transfer.transfer.planning.plan import TransferRequest
from mlagents_transfer.transfer.planning.run_builder import RunBuilder
from mlagents_transfer.transfer.run import Run

REWARD_FREE_PARTS = frozenset({"encoder", "action_encoder", "forward", "inverse"})


def apply_verdict(
    verdict: Verdict, run: Run, builder: RunBuilder, source: Checkpoint | None, keep_model: Callable[[Graph], Path]
) -> Run | None:
    """Returns the run that replaces `run`, if any. `source` is None in a resumed run."""
    outcome, why = verdict.outcome, verdict.why
    if outcome != Outcome.WAIT:
        run.guard = None
    if outcome in (Outcome.WAIT, Outcome.UNDECIDED, Outcome.KEEP):
        if why:
            run.say(f"{why}. The old model is kept.")
    elif outcome == Outcome.RELEASE:
        run.is_released, run.retention = True, None
        run.say(f"{why}. The agent keeps what it knows, but is free to move far from the old model.", warning=True)
    elif obstacle := _obstacle(builder.request):
        advice = f"The old model seems to hurt, but stays, since the config has `{obstacle}`. Remove that."
        run.say(f"{why}. {advice}", warning=True)
    else:
        saved = _kept_model(keep_model, run.graph)
        successor, fate = _successor(outcome, run, builder, source)
        run.say(f"{why}. {fate} {saved}", warning=True)
        return successor
    return None


def _successor(outcome: Outcome, run: Run, builder: RunBuilder, source: Checkpoint | None) -> tuple[Run, str]:
    if outcome == Outcome.REALIGN and source is not None:
        with contextlib.suppress(Refusal):  # for example, if the source saved no random play
            fate = "Values may have been reordered or rescaled, so `align` takes over."
            return builder.realigned(source, run.action_map), fate
    reward_free = REWARD_FREE_PARTS if outcome == Outcome.RELEARN else frozenset()
    kept = run.plan.loaded & (_pinned(builder.request) | reward_free)
    fate = f"Only these parts are kept: {', '.join(sorted(kept))}." if kept else "The agent starts afresh."
    return builder.without_source(run, kept), f"The old model is dropped. {fate}"


def _kept_model(keep_model: Callable[[Graph], Path], graph: Graph) -> str:
    try:
        return f"The model from before this is kept as {keep_model(graph)}"
    except OSError as error:
        return f"The model from before this could not be kept ({error}). The old run's own files are untouched."


def _pinned(request: TransferRequest) -> frozenset[str]:
    return frozenset(
        name for name, part in PARTS.items() if request.load.get(part.group) or request.train.get(part.group) is False
    )


def _obstacle(request: TransferRequest) -> str | None:
    """Returns the config setting that dropping the source's policy would override, if there is one."""
    if request.method != "auto":
        return f"transfer_method: {request.method}"
    if request.load.get("policy"):
        return "load_policy: true"
    return "train_policy: false" if request.train.get("policy") is False else None
