"""Plotly figures of a run, as plain dicts. A point's ``customdata`` is the view that a click on it opens."""
