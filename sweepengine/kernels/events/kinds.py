"""The kinds of event, which the store has by number."""

KINDS = ("spike", "level", "flat", "variance", "shape", "gap")
SPIKE, LEVEL, FLAT, VARIANCE, SHAPE, GAP = range(len(KINDS))
NO_EVENT = len(KINDS)
