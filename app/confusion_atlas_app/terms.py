"""What the page's technical terms mean. Each is explained where it stands, on hover and on focus."""

EXPLANATIONS = {
    "frame": (
        "The layer called output is the model's own predictions. A hidden layer predicts nothing by itself, so a "
        "small linear classifier, its probe, is fitted to it. A probe's figures are not the model's."
    ),
    "lambda": (
        "λ is the weight of the true labels in what the probes of hidden layers are fitted to. At λ = 0 they copy the "
        "model's predictions, and show what it has learnt. At λ = 1 they show what could be told apart in that layer. "
        "The output has no probe, so λ does not change it."
    ),
    "resolution": "Louvain's resolution. A higher value gives more and smaller communities.",
    "method": "How communities are found: groups of classes that are confused among themselves.",
    "share": "Edges of the same rate are hidden together, so the share moves in steps. This share is really hidden.",
    "accuracy": "The share of the samples that are predicted correctly.",
    "balanced_accuracy": "The mean of the classes' recalls. This run has rates and no counts, so it has no accuracy.",
    "macro_f1": (
        "The mean of the classes' F1 scores, each of which joins precision and recall. Every class counts the same, "
        "so it falls when a rare class fails. 100% is perfect."
    ),
    "errors": "The number of samples that are taken for another class.",
    "modularity": (
        "How clearly the errors fall into communities: groups of classes that are confused among themselves. "
        "A high value, well above its chance level, means that most errors stay within such groups."
    ),
    "chance": (
        "The modularity of the same errors after shuffling which class is taken for which. "
        "The communities mean something only where the real value is well above this."
    ),
    "assortativity": (
        "How far the errors stay within the groups that came with the data. A high value means that a class is "
        "mostly taken for others of its own group: 1 is always, and 0 is no more often than by chance."
    ),
    "sparsity": "The share of the confusion matrix that is empty. A high value means that few pairs are ever confused.",
    "communities": "How many groups of classes are confused among themselves.",
    "ami": "How closely the communities match the groups that came with the data: 1 is identical, and 0 is chance.",
    "calibration_error": "The mean gap between confidence and accuracy. A low value means that 90% is nine in ten.",
    "taxonomy": (
        "How well a tree of the classes, built from the network, matches a reference hierarchy. "
        "A high value, well above its dotted chance level, means a close match."
    ),
    "direct_f": "The F score of the tree's links from child to parent, against the reference. 1 is the same tree.",
    "transitive_f": "Like direct F, but a link to any ancestor counts, so it forgives a skipped level. 1 is the best.",
    "similarity_correlation": "Whether classes that are alike to the network are near in the reference. 1 is the best.",
    "shuffled labels": "The accuracy of the same probe when it is fitted to shuffled labels: what it can memorise.",
    "q": (
        "The false discovery rate: among the results with this q or a lower one, the share that is expected to be "
        "chance. A low value is strong evidence, and a high one is none."
    ),
}

HEADER_SCORES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro-F1",
    "errors": "errors",
    "modularity": "clustering (modularity)",
    "chance": "by chance",
}
"""The label of each figure above the tabs, in their order. assets/shell/readout.mjs fills in the values."""
