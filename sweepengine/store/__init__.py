"""The Zarr store: its layout, and safe reading and writing of it."""
