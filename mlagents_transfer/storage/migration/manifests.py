"""Brings the JSON of a manifest in formats 1 to 5 up to date."""

from typing import Any

Json = dict[str, Any]

NESTED_MODELS = ("teacher", "source", "rival")  # the old models that an unfinished transfer or self-play keeps
# What the first release went by: its warm-up's steps, its rates' horizon, and its bars for a student.
_WARM_UP, _RATE_HORIZON, _GOOD_ENOUGH, _PLAYABLE_ERROR = 2000, 1000, 0.95, 0.5


def is_old(manifest: Json) -> bool:
    return "trunk_form" not in manifest["sizes"]


def migrated(old: Json) -> Json:
    transfer = {"retention": None, "endless": False, "old_actions": None, "action_map": None, **old["transfer"]}
    if "state" in transfer:
        state = transfer["state"] = _state(transfer["state"])
        transfer["stage"] = transfer.get("stage") or _stage(state, transfer["method"])
    if "value" in transfer.get("loaded", ()):
        transfer["loaded"] = [*transfer["loaded"], "trunk"]
    return {"model_error": None, "lesson_names": {}, **_blueprint(old), "transfer": transfer}


def _blueprint(old: Json) -> Json:
    """The critic used to read the latent, so its trunk is shaped like the encoder. DQN's goes on reading the latent."""
    sizes = {"goal_conditioning_type": "none", "use_distributional": False, "styles": 1, **old["sizes"]}
    trunk_form = "none" if sizes["policy_form"] == "advantage" else "encoder"
    sizes |= {"squash": "tanh", "trunk_form": trunk_form, "trunk_size": sizes["feature_size"]}
    sensors = [{"is_goal": False, **sensor} for sensor in old["sensors"]]
    return {"option_generations": [], "privileged": [], **old, "sensors": sensors, "sizes": sizes}


def _state(old: Json) -> Json:
    state = {"guard": None, "rival": None, "released": False, "foresight": [0.0, 0.0], **old}
    for name in filter(state.get, NESTED_MODELS):
        feeds = [{"columns": None, "shape": None, "greys": False, **feed} for feed in state[name]["feeds"]]
        state[name] = {"feeds": feeds, "blueprint": state[name]["blueprint"] and _blueprint(state[name]["blueprint"])}
    if handover := state.get("handover"):
        was_behind = max(handover["standing"] or 0, handover["best_standing"] or 0) < _GOOD_ENOUGH
        state["handover"] = {"has_passed": False, "episodes_end": False, "is_behind": was_behind, **handover}
    if state["guard"] and "skilled" in (record := state["guard"]["record"] or {}):
        sums = record["random"]["sums"], record["skilled"]["sums"]
        random, skilled = (reward / (endings + steps / _RATE_HORIZON) for reward, endings, steps in sums)
        baselines = dict.fromkeys(("by_episodes", "by_rate"), {"random": random, "gain": skilled - random})
        state["guard"] = {"record": {**baselines, "prize": 0.0, "had_skill": skilled > random}}
    return state


def _stage(state: Json, method: str | None) -> Json:
    """The first release named no stage, but each method's own keys tell which it was."""
    name, has_skill, since = "model_trial" if method == "model" else "training", False, 0
    if handover := state.get("handover"):
        name = {"warming": "warm_up", "done": name}.get(handover["phase"], "distillation")
        has_skill = not handover["is_behind"] and (handover["error"] or 0) < _PLAYABLE_ERROR
        since = state["steps"] - (handover["steps"] - handover["since"])
    elif "has_fit" in state:
        name, has_skill = "alignment" if state["source"] else name, (state["share"] or 0) >= 0.8
    elif "began" in state:
        has_skill, since = state["skilled"], state["began"]
        name = "warm_up" if state["steps"] < since + _WARM_UP else name
    return {"name": name, "has_skill": has_skill, "unchanged_since": since}
