"""A run on disk: its settings, folder, logs and checkpoints, and sweeps of runs."""
