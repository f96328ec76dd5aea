"""Small real trainings with known faults, and what each action of the plan gains when it is carried out."""
