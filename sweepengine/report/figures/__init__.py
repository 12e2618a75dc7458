"""The Matplotlib figures of `sweepengine.plot`."""
