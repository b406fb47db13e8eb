"""The inner loops, compiled by Numba for the CPU or by CUDA for a GPU.

A kernel takes arrays and scalars, and usually fills an array that its caller has made. It checks no
bounds, so the caller must check the arguments. Arrays are C-contiguous.

Three forms look odd in Python and are here for speed:

- An index is often written as `np.uint64(at)`. Numba tests every signed index for being negative,
and that test keeps a loop from using vector instructions.
- Some loops add or combine truth values, as in `count += a < b`, where plain code would branch. A
comment says so at each such place.
- Arrays are filled and copied by loops. Numba's slices and NumPy functions take much longer to
compile, and users wait for that in their first run.
"""
