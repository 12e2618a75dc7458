"""The commands that read a store, by subject."""
