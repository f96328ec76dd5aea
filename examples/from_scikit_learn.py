"""Predictions from any library make a run. Open it with: confusion-atlas serve runs"""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from confusion_atlas import from_predictions

images, labels = load_digits(return_X_y=True)
for trees in (1, 3, 10):
    forest = RandomForestClassifier(trees, random_state=0).fit(images[:900], labels[:900])
    run = from_predictions(labels[900:], forest.predict(images[900:]), "runs/forest", epoch=trees)

print(*run.table("findings")["text"], sep="\n")
