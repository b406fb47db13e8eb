"""A power model's prediction as one HTML page."""

from dataclasses import replace

from sns_fast import Household
from sns_fast.toolkit import Table, days_of, html, to_html
from sns_models.power import energy_tables
from sns_models.power.energy import Activation, Day, name_of_the_rest
from sns_models.power.energy_figures import draw_days, draw_power, group_appliances

_MOST_HOURS_AS_POWER = 72
_MOST_DAYS_UNFOLDED = 31
_MOST_RUNS = 1000


def energy_page(
    title: str,
    notes: list[str],
    totals: Table,
    house: Household,
    days: list[Day],
    runs: list[Activation],
) -> str:
    """Build the page for a house with its estimated appliances, and their `days` and `runs`."""
    parts = [html.paragraph(" ".join(notes)), *_figures(house, days), to_html(totals)]
    names = [*house.power, name_of_the_rest(house.power)]
    daily = energy_tables.by_day(days, names)
    if len(days) <= _MOST_DAYS_UNFOLDED:
        parts.append(to_html(daily))
    else:
        parts.append(to_html(energy_tables.by_month(days, names)))
        parts.append(html.folded("Each day", to_html(replace(daily, title=""))))
    parts.append(html.heading("Runs"))
    for name in house.power:
        own = [run for run in runs if run.appliance == name]
        remarks = []
        if len(own) > _MOST_RUNS:
            remarks.append(f"These are the last {_MOST_RUNS:,}; --rows runs gives all.")
        table = energy_tables.runs("", own[-_MOST_RUNS:], remarks)
        parts.append(html.folded(f"{name}: {len(own):,}", to_html(table)))
    return html.page(title, parts)


def _figures(house: Household, days: list[Day]) -> list[str]:
    """Draw a short series whole. Of a long one, draw the daily energy and the busiest day."""
    kwh = {name: sum(day.kwh.get(name, 0) for day in days) for name in house.power}
    groups = group_appliances(kwh)
    if len(house.aggregate) * house.period <= _MOST_HOURS_AS_POWER * 3600:
        return [html.image("The power of each appliance, stacked", draw_power(house, groups))]
    explained = [sum(day.kwh.get(name, 0) for name in house.power) for day in days]
    busiest = max(range(len(days)), key=lambda index: (explained[index], days[index].hours))
    begin, end = house.start + house.period * days_of(house).edges[busiest : busiest + 2]
    daily = draw_days(days, groups, name_of_the_rest(house.power))
    caption = f"The day on which the appliances used most, {days[busiest].date}"
    return [
        html.image("The energy of each appliance and day, stacked", daily),
        html.paragraph(f"{caption}:"),
        html.image(caption, draw_power(house.between(int(begin), int(end)), groups)),
    ]
