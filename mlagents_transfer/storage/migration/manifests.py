"""Brings the JSON of a manifest in formats 1 to 5 up to date."""

from typing import Any

from mlagents_transfer.objectives.mode import UNKNOWN_AGE

Json = dict[str, Any]

NESTED_MODELS = ("teacher", "source", "rival")  # the old models that an unfinished transfer or self-play keeps
# What the first release went by: its rates' horizon, and its bars for a student.
_RATE_HORIZON, _GOOD_ENOUGH, _PLAYABLE_ERROR = 1000, 0.95, 0.5
_LATER_STAGES = dict.fromkeys(("reward_check", "warm_up", "model_trial"), "training")  # for those that have gone


def is_old(manifest: Json) -> bool:
    return "trunk_form" not in manifest["sizes"]


def migrated(old: Json) -> Json:
    transfer = {"inherited_steps": 0, "endless": False, "old_actions": None, "action_map": None, **old["transfer"]}
    if "state" in transfer:
        state = transfer["state"] = _state(transfer["state"])
        stage = transfer.get("stage") or _stage(state)
        state["teacher"] = state.get("teacher") or {"blueprint": _blueprint(old)}  # The anchor's is the agent's own.
        transfer["stage"] = _LATER_STAGES.get(stage["name"], stage["name"])
        is_getting_skill = stage["name"] in ("distillation", "alignment")
        if (stage["has_skill"] or is_getting_skill) and not state.get("released"):
            transfer["inherited_steps"] = old["source"]["step"] or UNKNOWN_AGE
        elif not old["step"]:  # Only `imitate` saves at step 0.
            transfer["inherited_steps"] = UNKNOWN_AGE
    if "value" in transfer.get("loaded", ()):
        transfer["loaded"] = [*transfer["loaded"], "trunk"]
    if "styles" in transfer.get("loaded", ()):
        transfer["loaded"].remove("styles")
    transfer.get("shaping", {}).pop("styles", None)
    return {"model_error": None, "lesson_names": {}, **_blueprint(old), "transfer": transfer}


def _blueprint(old: Json) -> Json:
    """The critic used to read the latent, so its trunk is shaped like the encoder. DQN's goes on reading the latent."""
    sizes = {"goal_conditioning_type": "none", "use_distributional": False, **old["sizes"]}
    sizes.pop("styles", None)  # The first style had no weights of its own, so the other parts play it.
    trunk_form = "none" if sizes["policy_form"] == "advantage" else "encoder"
    sizes |= {"squash": "tanh", "trunk_form": trunk_form, "trunk_size": sizes["feature_size"]}
    sensors = [{"is_goal": False, **sensor} for sensor in old["sensors"]]
    return {"option_generations": [], "privileged": [], **old, "sensors": sensors, "sizes": sizes}


def _state(old: Json) -> Json:
    state = {"guard": None, "rival": None, "foresight": [0.0, 0.0], **old}
    state["kickstart"] = {"holds": True}
    for name in filter(state.get, NESTED_MODELS):
        feeds = [{"columns": None, "shape": None, "greys": False, **feed} for feed in state[name]["feeds"]]
        state[name] = {"feeds": feeds, "blueprint": state[name]["blueprint"] and _blueprint(state[name]["blueprint"])}
    if handover := state.get("handover"):
        was_behind = max(handover["standing"] or 0, handover["best_standing"] or 0) < _GOOD_ENOUGH
        state["handover"], state["has_fit"] = {"is_behind": was_behind, **handover}, handover["phase"] != "showing"
    if state["guard"] and "skilled" in (record := state["guard"]["record"] or {}):
        sums = record["random"]["sums"], record["skilled"]["sums"]
        random, skilled = (reward / (endings + steps / _RATE_HORIZON) for reward, endings, steps in sums)
        baselines = dict.fromkeys(("by_episodes", "by_rate"), {"random": random, "gain": skilled - random})
        state["guard"] = {"record": {**baselines, "prize": 0.0, "had_skill": skilled > random}}
    return state


def _stage(state: Json) -> Json:
    """The first release named no stage, but each method's own keys tell which it was."""
    name, has_skill = "training", state.get("skilled", False)
    if handover := state.get("handover"):
        name = name if handover["phase"] in ("warming", "done") else "distillation"
        has_skill = not handover["is_behind"] and (handover["error"] or 0) < _PLAYABLE_ERROR
    elif "has_fit" in state:
        name, has_skill = "alignment" if state["source"] else name, (state["share"] or 0) >= 0.8
    return {"name": name, "has_skill": has_skill}
