"""Testing a hypothesis, by running the model again on changed samples."""
