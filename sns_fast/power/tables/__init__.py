"""Read meters' exports.

`files` reads a table's cells, and `times` and `series` divide them into series. `roles` says what
each series is, and `selection` chooses among them. `measuring` checks their values, and
`conversion` turns those into watts. `houses` calls all of these in that order.
"""
