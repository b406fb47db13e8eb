"""All that a tracker knows of one home: what runs, which devices there are, and their names."""

import numpy as np

from sns_fast.toolkit import FloatArray, Step
from sns_models.runs import Run
from sns_models.waveforms.agreement import SURE
from sns_models.waveforms.devices import MATCH, Device, Devices, Names, compare
from sns_models.waveforms.facts import WaveformFacts
from sns_models.waveforms.labelling import Labeller
from sns_models.waveforms.logbook import Logbook
from sns_models.waveforms.naming import Namer, Reading
from sns_models.waveforms.running import Load, Running, Start


class Scene:
    """The state that the tracker's rules share. The arguments are those of `Tracker`."""

    def __init__(self, run: Run, generation: bool, logbook: Logbook | None) -> None:
        facts = run.facts_as(WaveformFacts)
        self.running = Running(facts.normalization.voltage / 2, generation, logbook)
        self.devices = Devices(facts.taught)
        self.namer = Namer(run)
        self.labeller = Labeller(facts.labels, self.devices.taught, self.running.volts)
        self._names = Names(self.devices.taught)

    def label_of(self, device: Device) -> tuple[str | None, float]:
        """A device's label by the evidence so far, or None, and the probability of that answer."""
        return self.labeller.label_of(device, self.running.time)

    def new_device(self, step: Step) -> Device:
        """A device that this step switched on or off. It is not yet remembered."""
        device = Device(np.array([_switched(step)]), step.variance)
        self.namer.consult(device, step)
        return device

    def recognize(self, step: Step) -> Device:
        """The known device that this step switched on or off, or else a new one."""
        cost = compare(_switched(step), self.devices.states, step.variance).cost
        if cost.min(initial=MATCH) < MATCH:
            return self.devices.owners[cost.argmin()]
        return self.new_device(step)

    def new_load(
        self, device: Device, phasors: FloatArray, variance: FloatArray, how: Start
    ) -> Load:
        """A run of a device that begins now, under the name that the device has now."""
        label, probability = self.label_of(device)
        name, now = self._names.of(device, label), self.running.time
        device.runs += 1
        device.last_seen = now
        return Load(device, label, name, probability, now, phasors, variance, how)

    def start_guesses(self, reading: Reading) -> None:
        """Start each of the loads that the network has read from one current."""
        all_sure = all(guess.probability > SURE for guess in reading.guesses)
        trusted = reading.complete and (all_sure or len(reading.guesses) == 1)
        for guess in reading.guesses:
            device = Device(guess.phasors[None], guess.variance)
            load = Load(
                device=device,
                label=guess.label,
                name=self._names.of(device, guess.label),
                probability=guess.probability,
                start=self.running.time,
                phasors=guess.phasors,
                variance=guess.variance,
                how_started="guess",
                doubtful=not trusted,
                stated=guess.stated,
            )
            self.running.start(load)

    def start_base(self, probability: float) -> None:
        """Report the rest as an unknown device, of which the network has this probability."""
        rest = self.running.rest
        no_noise = np.zeros_like(rest)
        base = self.new_load(Device(rest[None], no_noise), rest, no_noise, "guess")
        base.probability = probability
        self.running.start_base(base)


def _switched(step: Step) -> FloatArray:
    """The current of the load that a step switched, whether on or off."""
    return step.phasors if step.phasors[0] >= 0 else -step.phasors
