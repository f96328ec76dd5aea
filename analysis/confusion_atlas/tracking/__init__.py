"""Sending a training's results to TensorBoard, MLflow or W&B."""
