"""How the time to judge the labels grows with the classes, on 20,000 generated samples with 128 features.

python benchmarks/audit_classes.py

Times are CPU seconds on one thread.
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from confusion_atlas.audit.methods.discriminant import Block
from confusion_atlas.audit.methods.ensemble import Evidence, class_probabilities
from confusion_atlas.audit.methods.label_audit import audit_labels
from confusion_atlas.audit.methods.neighbours import nearest, search_space
from measure import report

SAMPLES = 20_000
FEATURES = 128
CLASSES = (50, 500, 5000)


def seconds_to_judge(classes: int) -> float:
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=SAMPLES)
    features = random.normal(size=(classes, FEATURES))[labels] + 2 * random.normal(size=(SAMPLES, FEATURES))
    blocks = [Block(features.astype(np.float32), np.ones(FEATURES, np.float32))]
    nowhere = np.zeros(SAMPLES, bool)
    start = time.process_time()
    evidence = Evidence(classes, labels, nowhere, blocks, neighbours=nearest(search_space(blocks)))
    audit_labels(class_probabilities(evidence), labels, classes, np.zeros(SAMPLES, int), nowhere)
    return time.process_time() - start


if __name__ == "__main__":
    threadpool_limits(1)
    seconds = [seconds_to_judge(classes) for classes in CLASSES]
    for classes, taken in zip(CLASSES, seconds, strict=True):
        report(f"{classes} classes", {"seconds": taken, f"over {CLASSES[0]} classes": taken / seconds[0]})
