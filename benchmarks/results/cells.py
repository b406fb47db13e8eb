"""The cells that the tables of several topics share."""

import statistics


def done(experiments):
    """Those that have been run with at least one seed."""
    return [experiment for experiment in experiments if experiment.files()]


def budget(experiment):
    """The cells of the columns Steps and Seeds, from the saved runs."""
    return [f"{experiment.saved_steps():,}", len(experiment.files())]


def spread(values, digits=3):
    """The mean and the standard deviation, or nothing if a run has no such score."""
    values = list(values)
    if None in values:
        return ""
    if len(values) == 1:
        return f"{values[0]:.{digits}f}"
    return f"{statistics.mean(values):.{digits}f} ± {statistics.stdev(values):.{digits}f}"


def mean(values, digits=3):
    return f"{statistics.mean(values):.{digits}f}"
