"""The scores of docs/results.md.

`experiments` lists what is run, and `runs` has the kinds of run. Each other module turns the saved
scores of one topic into its tables.
"""
