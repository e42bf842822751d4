"""The Dask engine. It knows no algorithm: each topic's `_dask.py` says how its functions are tiled."""
