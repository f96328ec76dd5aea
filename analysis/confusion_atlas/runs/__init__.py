"""The core: the run folder, its one writer and the caches.

It alone decides a split's role, the frame that is meant, a sample's identity, and whether a result is current.
"""
