"""A look at a dataset before any training: a pretrained model embeds it, and the result is an ordinary run."""
