"""The curves that detrending fits."""
