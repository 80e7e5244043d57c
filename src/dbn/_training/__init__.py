"""Running a plan of training phases, epoch by epoch."""
