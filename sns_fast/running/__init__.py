"""Where tasks run: Dask's threads, or a Dask cluster; a CPU, or a GPU."""
