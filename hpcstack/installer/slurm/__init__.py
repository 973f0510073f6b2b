"""Installs through Slurm: one job for each package, and no daemon."""
