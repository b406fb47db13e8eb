"""The tables of a power model's evaluation, and what their columns mean."""

from sns_fast.toolkit import Column, StatusScores, Table
from sns_models.power.rows import METHODS, NO_APPLIANCE, ApplianceScore, Confusion, Group

_APPLIANCE = Column("appliance")
_METHOD = Column("method", f"The rule by which its true power counts as ON or OFF. {METHODS}")
_RUNS = Column("runs", "The number of times that it was ON. A score on a few runs says little.")
_F1 = Column("F1", "The F1 of its ON samples, from 0 (all wrong) to 1 (all right).")
_ALWAYS_ON = Column("always on", "The F1 of saying that it is always ON.")
_AUC = Column("AUC", "The area under the ROC curve: 0.5 by chance, and 1 at best.")
_MAE = Column("MAE", "The mean absolute error of its power.", "W", ".1f")
_OF_ZERO = Column("of zero", "The MAE of always saying 0 W.", "W", ".1f")
_OF_BEST = Column("of best constant", "The MAE of its median, which no constant beats.", "W", ".1f")
_SAE = Column(
    "SAE",
    "The normalised energy error: that of its total energy, as a share of the true total. "
    "Errors in both directions cancel.",
)
_NEP = Column("NEP", "The sum of its absolute errors, over that of its power. Always 0 W gives 1.")
_NDE = Column(
    "NDE", "The sum of its squared errors, over that of its squared power. Always 0 W gives 1."
)
_DAILY = Column("daily error", "The mean absolute error of its energy in a day.", "kWh")


def overview(group: Group) -> Table:
    """Tabulate each appliance's main scores, beside those of answers that take no skill."""
    status = [_RUNS, _F1, _ALWAYS_ON, _AUC]
    power = [_MAE, _OF_ZERO, _OF_BEST, _SAE, _NDE, _DAILY]
    rows = [
        [
            name,
            score.method,
            score.activations,
            score.f1,
            score.baseline.f1,
            score.auc,
            score.mae,
            score.baseline.mae_of_zero,
            score.baseline.mae_of_best,
            score.energy_error,
            score.nde,
            score.daily_energy_error,
        ]
        for name, score in group.scores.items()
    ]
    return Table(group.title, [_APPLIANCE, _METHOD, *status, *power], rows)


def by_house(houses: dict[str, dict[str, ApplianceScore]]) -> Table:
    """Tabulate the main scores of each house by itself."""
    columns = [Column("house"), _APPLIANCE, _RUNS, _F1, _ALWAYS_ON, _MAE, _OF_ZERO]
    rows = [
        [
            house,
            name,
            score.activations,
            score.f1,
            score.baseline.f1,
            score.mae,
            score.baseline.mae_of_zero,
            score.energy_error,
            score.nde,
            score.daily_energy_error,
        ]
        for house, scores in houses.items()
        for name, score in scores.items()
    ]
    return Table("Each of those houses", [*columns, _SAE, _NDE, _DAILY], rows)


def confusion(shares: Confusion) -> Table:
    """Tabulate which appliances are taken for which."""
    names = list(shares[NO_APPLIANCE])
    columns = [
        Column("while ON", "The appliance that was truly running."),
        Column("found", "The share of that time in which it was said to be ON.", format=".1%"),
        *(Column(f"false {name}", format=".1%") for name in names),
    ]
    rows = [
        [running, row.get(running), *(None if name == running else row[name] for name in names)]
        for running, row in shares.items()
    ]
    note = (
        'Each column "false" gives the share of the time in which its appliance was said to be ON '
        "although it was OFF, while that of the row was running. A share far above that of the "
        "last row means that the row's appliance is taken for the column's."
    )
    return Table("Which appliances are taken for which", columns, rows, [note])


def details(group: Group) -> list[Table]:
    """Tabulate the scores of each head, and the samples that they rest on."""
    return [_status(group), _power(group), _support(group)]


def _status(group: Group) -> Table:
    columns = [
        _APPLIANCE,
        Column("status from", "Where the answer ON or OFF comes from."),
        _F1,
        Column("precision", "The share of the samples said to be ON that are."),
        Column("recall", "The share of the ON samples that were found."),
        _AUC,
    ]
    rows = []
    for name, score in group.scores.items():
        sources: dict[str, StatusScores | None] = {
            "status head": score if score.status_from == "status head" else None,
            "thresholded power": score.status_from_power,
            "always on": score.baseline,
        }
        for source, found in sources.items():
            if found:
                rows.append([name, source, found.f1, found.precision, found.recall, found.auc])
    return Table("", columns, rows)


def _power(group: Group) -> Table:
    columns = [
        _APPLIANCE,
        Column("power from", "Where the watts come from."),
        _MAE,
        _SAE,
        _NEP,
        _NDE,
        _DAILY,
    ]
    rows: list[list[object]] = []
    for name, score in group.scores.items():
        trivial = score.baseline
        sources = {
            "power head": score if score.power_from == "power head" else None,
            "reconstructed from status": score.power_from_status,
            "its mean in training": trivial,
        }
        for source, found in sources.items():
            if found:
                errors = [found.energy_error, found.nep, found.nde, found.daily_energy_error]
                rows.append([name, source, found.mae, *errors])
        best = f"the best constant, {trivial.best_watts:.0f} W"
        rows.append([name, "always 0 W", trivial.mae_of_zero, None, None, None, None])
        rows.append([name, best, trivial.mae_of_best, None, None, None, None])
    return Table("", columns, rows)


def _support(group: Group) -> Table:
    columns = [
        _APPLIANCE,
        Column("samples", "The number of samples in which it and the aggregate were both read."),
        Column("ON", "How many of those were ON."),
    ]
    rows = [[name, score.samples, score.on_samples] for name, score in group.scores.items()]
    return Table("", columns, rows)
