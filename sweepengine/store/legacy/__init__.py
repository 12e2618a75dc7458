"""The adapter for stores of earlier formats.

A store of any format is described by the latest schema. An array that its format lacks has no
chunks, and reads as its fill value. The first write rewrites the metadata and no chunk. Format 1
also lacks the catalog, which `writing/migration.py` adds.
"""
