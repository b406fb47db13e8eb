"""Read text as people save it, for manifests, waveforms and tables of power.

A fault in the text raises a ValueError, to which the caller adds the name of the file.
"""
