"""Child processes that run functions, for work that holds the GIL or may crash or hang.

They communicate over pipes and never import `__main__`, so they need no port and no guard.
`multiprocessing` and loky cannot be used: Dask's workers are daemonic, and may not start theirs.
"""
