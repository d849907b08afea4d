"""The tape, which replays an update's kernels without torch's overhead. `routine.Routine` is its one entrance."""
