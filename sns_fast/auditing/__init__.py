"""Check the recordings of a data set: its labels, its outliers, and its sums.

A single is the recording of one appliance alone, as opposed to a measured mixture.
"""
