"""Records an update's kernels on a tape, and replays them without torch's overhead. The API is `routine.Routine`."""
