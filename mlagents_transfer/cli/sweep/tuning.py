"""Searches for good settings with Optuna. Each trial is a variant of the sweep, and a poor one is stopped early."""

import json
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mlagents_transfer.cli.compare.curves import ELO, SCORE, read_curves
from mlagents_transfer.cli.compare.groups import behaviors_of
from mlagents_transfer.cli.sweep.file import Job, SweepFile
from mlagents_transfer.cli.sweep.launch import NOTES
from mlagents_transfer.cli.sweep.ranges import Range
from mlagents_transfer.cli.sweep.schedule import Launch
from mlagents_transfer.errors import Refusal
from mlagents_transfer.figures import figure
from mlagents_transfer.storage import atomic

BEST_CONFIG = "best_config.yaml"
RANDOM_TRIALS = 4  # These come first. They are drawn at random, and run to their end.
GRACE_SHARE = 0.25  # of a run's steps, within which no trial is stopped
HOPELESS_FAILURES = 3  # If the first trials all fail, the fault is hardly in their values.
ML_AGENTS_MAX_STEPS = 500_000


class Tuning:
    def __init__(self, sweep: SweepFile, results: Path) -> None:
        try:
            import optuna
            from optuna.storages import journal
        except ImportError:
            raise Refusal('`tune` needs Optuna. Run `pip install ".[tune]"` in the project\'s folder.') from None
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._sweep, self.results, self._states = sweep, results, optuna.trial.TrialState
        self._stop, self._asking = threading.Event(), threading.Lock()
        file = results / NOTES / "study.log"
        if results.exists() and any(results.glob("trial*")) and not file.is_file():
            raise Refusal(f"{results} holds runs that are not of this search. Choose another --results-dir.")
        file.parent.mkdir(parents=True, exist_ok=True)
        # Optuna's usual lock is a symbolic link, which Windows lets only an administrator make.
        storage = journal.JournalStorage(journal.JournalFileBackend(str(file), journal.JournalFileOpenLock(str(file))))
        grace = int(GRACE_SHARE * min(_max_steps(self._sweep.jobs[0].config)))
        self._study = study = optuna.create_study(
            storage=storage,
            study_name="sweep",
            direction="maximize",
            load_if_exists=True,
            pruner=optuna.pruners.MedianPruner(RANDOM_TRIALS, grace),
        )
        # The seed follows the trials so far, or a search that is resumed would draw its first values again.
        study.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=len(study.trials))
        self._refuse_to_mix()
        for trial in study.get_trials(states=[self._states.RUNNING]):  # It was stopped, and is tried again.
            study.tell(trial.number, state=self._states.FAIL)
            study.enqueue_trial(trial.params)
        self._begun = len(self.trials)

    def _refuse_to_mix(self) -> None:
        definition = json.dumps(
            [[job.definition for job in self._sweep.jobs], self._sweep.ranges], default=str, sort_keys=True
        )
        if self.best is not None and self._study.user_attrs.get("definition") != definition:
            raise Refusal(
                f"The sweep file has changed since the trials in {self.results} were run, and the two would be mixed. "
                "Give the file a new name, or delete that folder. Only `trials` may be raised."
            )
        self._study.set_user_attr("definition", definition)

    @property
    def was_stopped(self) -> bool:
        return self._stop.is_set()

    @property
    def trials(self) -> list[dict[str, Any]]:
        """Those that have ended by themselves. Failures count only once any trial has worked."""
        names = {self._states.COMPLETE: "done", self._states.PRUNED: "pruned", self._states.FAIL: "failed"}
        return [
            {
                "name": f"trial{trial.number}",
                "state": names[trial.state],
                "score": trial.value,
                "settings": self._values(trial.params),
                "reason": trial.user_attrs.get("reason"),
            }
            for trial in self._study.get_trials(states=list(names))
            if trial.state != self._states.FAIL or "reason" in trial.user_attrs
        ]

    @property
    def best(self) -> dict[str, Any] | None:
        return max(
            (each for each in self.trials if each["state"] == "done"), key=lambda each: each["score"], default=None
        )

    def run(self, launch: Launch, at_once: int) -> None:
        if self.best is None:  # The file may have been mended since its trials failed.
            self._begun = 0
        print(f"{max(self._sweep.trials - self._begun, 0)} trials are to do in {self.results}, {at_once} at a time")
        self._failures = 0
        with ThreadPoolExecutor(at_once) as pool:
            workers = [pool.submit(self._work, launch) for _ in range(at_once)]
            try:
                while wait(workers, 1).not_done:  # Windows hears no Ctrl-C in a wait without an end.
                    pass
            except KeyboardInterrupt:
                print("Stopping, once the runs have saved.", flush=True)
                self._stop.set()
        for worker in workers:
            worker.result()
        if best := self.best:
            config = self._sweep.jobs_of(best["name"], best["settings"])[0].config
            atomic.write_file(self.results / BEST_CONFIG, yaml.safe_dump(config, sort_keys=False).encode())

    def _work(self, launch: Launch) -> None:
        while True:
            with self._asking:
                is_hopeless = self._failures >= HOPELESS_FAILURES and self.best is None
                if self.was_stopped or is_hopeless or self._begun >= self._sweep.trials:
                    return
                self._begun += 1
                trial = self._study.ask()
                for key, choices in self._sweep.ranges.items():
                    _suggest(trial, key, choices)
            if outcome := self._try(trial, launch):
                values = in_words(self._values(trial.params))
                print(f"[{len(self.trials)}/{self._sweep.trials}] trial{trial.number} ({values}) {outcome}", flush=True)

    def _try(self, trial: Any, launch: Launch) -> str | None:
        """Returns how the trial ended, unless the sweep was stopped. Only its first seed's run can get it pruned."""
        scores: list[float] = []
        reported, is_poor = set[int](), threading.Event()

        def note(step: int, score: float | None) -> None:
            if score is not None and not scores and step not in reported and not is_poor.is_set():
                reported.add(step)
                trial.report(score, step)
                if trial.should_prune():
                    is_poor.set()

        for job in self._sweep.jobs_of(f"trial{trial.number}", self._values(trial.params)):
            source = Path(job.source) if job.source else None
            try:
                reason = launch(job, self.results, source, note, lambda: is_poor.is_set() or self.was_stopped)
            except Exception as error:  # A full disk or a lost worker must not end the other trials.
                reason = str(error) if isinstance(error, Refusal) else repr(error)
            if reason and self.was_stopped:
                return None
            if reason and is_poor.is_set():
                self._study.tell(trial, state=self._states.PRUNED)
                return f"was stopped at step {max(reported):,}, as it was behind most of the others"
            if reason or (score := self._score(job)) is None:
                trial.set_user_attr(
                    "reason", reason := reason or "It has no score. Lower summary_freq, or raise max_steps."
                )
                self._study.tell(trial, state=self._states.FAIL)
                self._failures += 1
                return f"failed: {reason}"
            scores.append(score)
        self._study.tell(trial, float(np.mean(scores)))
        return f"scored {figure(float(np.mean(scores)))}"

    def _score(self, job: Job) -> float | None:
        run = self.results / job.run_id
        curves = (read_curves(run / behavior) for behavior in behaviors_of(run))
        finals = [curve.final for each in curves if (curve := each.get(ELO) or each.get(SCORE))]
        return float(np.mean(finals)) if finals else None

    def _values(self, drawn: Mapping[str, Any]) -> dict[str, Any]:
        """A list's entry is drawn by its position, since Optuna stores only plain values."""
        ranges = self._sweep.ranges
        return {
            key: each if isinstance(choices := ranges[key], Range) else choices[each]
            for key, each in drawn.items()
            if key in ranges
        }


def _suggest(trial: Any, key: str, choices: Range | list[Any]) -> None:
    if not isinstance(choices, Range):
        trial.suggest_categorical(key, list(range(len(choices))))
    elif isinstance(choices.low, int) and isinstance(choices.high, int):
        trial.suggest_int(key, choices.low, choices.high, log=choices.log)
    else:
        trial.suggest_float(key, choices.low, choices.high, log=choices.log)


def in_words(settings: Mapping[str, Any]) -> str:
    shown = {key: figure(each) if isinstance(each, float) else each for key, each in settings.items()}
    return ", ".join(f"{key.removeprefix('hyperparameters.')} {each}" for key, each in shown.items())


def _max_steps(config: Mapping[str, Any]) -> Iterator[float]:
    usual = (config.get("default_settings") or {}).get("max_steps", ML_AGENTS_MAX_STEPS)
    for settings in (config.get("behaviors") or {"": {}}).values():
        try:
            yield float((settings or {}).get("max_steps", usual))
        except (TypeError, ValueError):  # mlagents-learn will say what is wrong with it.
            yield 0.0
