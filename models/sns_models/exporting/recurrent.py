"""Write torch's GRU and LSTM as ONNX's own operators.

Left to itself, torch traces them step by step, which takes minutes for one window.
"""

import torch
from torch import Tensor, nn

# Where each of ONNX's gates lies in torch's weights.
_GATES: dict[type[nn.Module], tuple[int, ...]] = {nn.GRU: (1, 0, 2), nn.LSTM: (0, 3, 1, 2)}


def replace_recurrent_layers(module: nn.Module) -> None:
    """Change `module` in place. It can then be exported, but no longer run."""
    for name, child in module.named_children():
        if isinstance(child, nn.RNNBase) and type(child) in _GATES and not child.proj_size:
            setattr(module, name, _Recurrent(child))
        else:
            replace_recurrent_layers(child)


class _Recurrent(nn.Module):
    """Stands in for a GRU or an LSTM. It has the same arguments, results and size attributes."""

    def __init__(self, layer: nn.RNNBase) -> None:
        super().__init__()
        self.is_lstm, self.batch_first = isinstance(layer, nn.LSTM), layer.batch_first
        self.input_size, self.hidden_size = layer.input_size, layer.hidden_size
        self.num_layers, self.bidirectional = layer.num_layers, layer.bidirectional
        self.directions = 2 if layer.bidirectional else 1
        self.weights = [_weights_of(layer, depth) for depth in range(layer.num_layers)]

    def flatten_parameters(self) -> None:
        """Many networks call this in `forward`. It matters only to cuDNN."""

    def forward(
        self, input: Tensor, hx: Tensor | tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor | tuple[Tensor, ...]]:
        steps = input.transpose(0, 1) if self.batch_first else input
        # A GRU's first state is one tensor, and an LSTM's is two. Either may be left out.
        given = [hx] if isinstance(hx, Tensor) else list(hx or ())
        finals = []
        for depth, weights in enumerate(self.weights):
            own = slice(depth * self.directions, (depth + 1) * self.directions)
            steps, final = self._layer(steps, weights, [state[own] for state in given])
            finals.append(final)
        states = tuple(torch.cat(parts) for parts in zip(*finals, strict=True))
        output = steps.transpose(0, 1) if self.batch_first else steps
        if self.is_lstm:
            return output, states
        return output, states[0]

    def _layer(
        self, steps: Tensor, weights: list[Tensor], initial: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """Apply one layer to steps of shape (time, batch, inputs). Also return its final states."""
        state = (self.directions, steps.shape[1], self.hidden_size)
        shapes = [(steps.shape[0], *state), state]
        direction = "bidirectional" if self.directions == 2 else "forward"
        attributes: dict[str, int | str] = {"hidden_size": self.hidden_size, "direction": direction}
        if self.is_lstm:
            shapes.append(state)
        else:
            attributes["linear_before_reset"] = 1
        outputs, *final = torch.onnx.ops.symbolic_multi_out(
            "LSTM" if self.is_lstm else "GRU",
            [steps, *weights, None, *initial],  # None stands for the sequences' lengths.
            dict(attributes),
            dtypes=[steps.dtype] * len(shapes),
            shapes=shapes,
        )
        return outputs.transpose(1, 2).flatten(2), final


def _weights_of(layer: nn.RNNBase, depth: int) -> list[Tensor]:
    """The input weights, recurrent weights and biases that ONNX calls W, R and B."""
    gates = list(_GATES[type(layer)])
    suffixes = ("", "_reverse") if layer.bidirectional else ("",)

    def stacked(name: str) -> Tensor:
        both = torch.stack([getattr(layer, f"{name}_l{depth}{suffix}") for suffix in suffixes])
        return torch.unflatten(both.detach(), 1, (len(gates), -1))[:, gates].flatten(1, 2)

    if layer.bias:
        biases = torch.cat([stacked("bias_ih"), stacked("bias_hh")], 1)
    else:
        biases = torch.zeros(len(suffixes), 2 * len(gates) * layer.hidden_size)
    return [stacked("weight_ih"), stacked("weight_hh"), biases]
