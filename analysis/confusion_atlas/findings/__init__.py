"""Sentences about a run: those that its frames give, ranked together with those of every feature.

A *finder* picks a run's frames and yields findings: ``classes``, ``pairs``, ``communities``, ``training`` and
``samples`` hold those. The tests that they apply take confusion matrices and know nothing of a run: those are in
``failing_classes``, ``within_frame`` and ``trends``. ``ranking`` runs the finders and orders what they yield.
"""
