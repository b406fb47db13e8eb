"""Progress, as it is written to a log and not to a terminal."""

from sns_cli.common import progress_bars


def test_a_log_has_messages_and_tenths_but_no_count_without_a_total(capsys):
    with progress_bars() as progress:
        progress("waiting for workers", 0, 0)
        progress("waiting for workers", 0, 0)
        progress("seconds read", 12, 0)
        for done in (1, 50, 51):
            progress("generating", done, 100)
    assert capsys.readouterr().err == "waiting for workers\ngenerating: 50 of 100\n"
