"""How far predictions are from the truth: counts, localisation and intervals."""

from nearfar.metrics.scoring import score

__all__ = ["score"]
