"""The parts of `train`: settling the settings, preparing the folder, and recording the run."""
