"""Two models on equal terms: their samples and classes matched, every change tested, and a verdict."""
