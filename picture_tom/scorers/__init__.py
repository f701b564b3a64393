"""The scorers and their metrics."""
