"""The models by name: ours, and those of installed packages. Listing them imports no torch."""

from collections import defaultdict
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sns_models.networks.base import Network

ENTRY_POINTS = "sns_fast.models"


@dataclass(frozen=True)
class Model:
    """A network of the zoo, and the config that it has unless the user says otherwise."""

    description: str
    network: str
    """Its class, as `module:name`, so that it is imported only when it is used."""
    config: dict[str, Any] = field(default_factory=dict)
    earlier_config: dict[str, Any] | None = None
    """Its config in the last release, if a value has changed: the same command still resumes."""

    def load(self) -> type["Network"]:
        network: type[Network] = resolve_name(self.network)
        return network


_COLD = "sns_models.networks.cold:Cold"
_POWER = {"batch_size": 32, "learning_rate": 2e-3, "weight_decay": 0.0}

MODELS = {
    "harmonic": Model(
        "On each cycle's complex harmonics. The best for waveforms, and it estimates power.",
        "sns_models.networks.harmonic:Harmonic",
        {
            "data": {"fresh": True, "variety": "auto", "unknown": 0.1},
            "network": {
                "for_new_devices": "auto",
                "edge_width": 64,
                "level_width": 128,
                "level_blocks": 2,
                "level_octaves": 6,
            },
            "augment": {"floor": 0.5},
            "training": {
                "batch_size": 128,
                "learning_rate": 8e-3,
                "weight_decay": 0.05,
                "steps": 10_000,
                "keep": "last",
            },
        },
        earlier_config={
            "data": {"fresh": True, "variety": "auto"},
            "augment": {"floor": 0.5},
            "training": {
                "batch_size": 128,
                "learning_rate": 4e-3,
                "weight_decay": 0.1,
                "steps": 10_000,
                "keep": "last",
            },
        },
    ),
    "cold": Model("COLD as in the paper: 14 blocks of width 256. Wants a GPU.", _COLD),
    "cold-large": Model(
        "Its authors' later version: 15 blocks of width 400, with augmentation.",
        _COLD,
        {
            "network": {"width": 400, "blocks": 15, "frame_cycles": 6},
            "training": {"weight_decay": 0.064},
            "augment": {"noise": 0.5, "spike": 0.1, "offset": 0.1},
        },
    ),
    "cold-small": Model(
        "A COLD that learns in minutes on two cores.",
        _COLD,
        {
            "network": {
                "width": 128,
                "blocks": 3,
                "heads": 4,
                "dropout": 0.0,
                "hop_cycles": 5,
                "log_floor": 0.003,
            },
            "data": {"unknown": 0.05},
            "training": {"learning_rate": 3e-3, "steps": 8000},
        },
    ),
    "conv": Model(
        "For household power: the thresholding paper's convolutional net.",
        "sns_models.networks.conv:Conv",
        {"training": _POWER | {"steps": 4000}},
    ),
    "gru": Model(
        "For household power: its bidirectional GRU. Slow on a CPU.",
        "sns_models.networks.gru:Gru",
        {"training": _POWER | {"learning_rate": 5e-3, "steps": 2000}},
    ),
    "tcn": Model(
        "For household power: a dilated convolutional net that learns from remixed houses.",
        "sns_models.networks.tcn:Tcn",
        {
            "data": {"window": "auto", "remix": 0.85, "lifelike": True, "simulated": 0.7},
            "network": {"width": 24, "blocks": 5, "step_seconds": 60},
            "targets": {
                "error": "absolute",
                "filter_status": True,
                "balance": 0.4,
                "on_weights": {"fridge": 2.5, "microwave": 2.5, "washing_machine": 2},
            },
            "training": {"batch_size": 8, "learning_rate": 6e-3, "steps": 15_000, "keep": "last"},
        },
        earlier_config={
            "data": {"remix": 0.75},
            "targets": {"error": "absolute", "filter_status": True},
            "training": {"batch_size": 16, "learning_rate": 6e-3, "steps": 9000},
        },
    ),
    "seq2point": Model(
        "For household power: the baseline of Zhang et al., narrowed to learn on a CPU.",
        "sns_models.networks.seq2point:Seq2Point",
        {
            "data": {"window": 1053, "margin": 299, "centred": False},
            "network": {"dense": 32},
            "targets": {"weight": 0, "error": "standardized"},
            "training": {"batch_size": 4, "learning_rate": 2e-3, "steps": 8000, "keep": "last"},
        },
    ),
    "bert4nilm": Model(
        "For household power: the transformer baseline of Yue et al., narrowed likewise.",
        "sns_models.networks.bert4nilm:Bert4Nilm",
        {
            "data": {"window": 480, "margin": 0, "centred": False},
            "network": {"width": 64},
            "targets": {"weight": 0, "error": "bert4nilm", "masked": 0.25},
            "training": {"batch_size": 8, "learning_rate": 2e-3, "steps": 6000, "keep": "last"},
        },
    ),
}


def list_models() -> dict[str, str]:
    """List the models that `train`, `tune` and `sweep` know by name.

    Returns:
        The description of each model, by its name. Those of `MODELS` come first, and then those
        that installed packages add.

    Examples:
        >>> import sns_models
        >>> list(sns_models.list_models())[:2]
        ['harmonic', 'cold']
    """
    descriptions = {name: model.description for name, model in MODELS.items()}
    for name, entries in sorted(installed_models().items()):
        packages = " and ".join(entries)
        if name in MODELS:
            descriptions[name] += f" (The model of this name in {packages} is not used.)"
        elif len(entries) > 1:
            descriptions[name] = f"Not usable, since {packages} each have a model of this name."
        else:
            descriptions[name] = f"From the package {packages}."
    return descriptions


def installed_models() -> dict[str, dict[str, EntryPoint]]:
    """By a model's name and then its package's, the entry points. None of them is imported."""
    found: dict[str, dict[str, EntryPoint]] = defaultdict(dict)
    for entry in entry_points(group=ENTRY_POINTS):
        found[entry.name][entry.dist.name if entry.dist else entry.module] = entry
    return dict(found)
