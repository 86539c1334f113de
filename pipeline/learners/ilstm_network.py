"""ILSTM's stack of recurrent layers (Figure 2), as functions of a flat tensor's parts."""

import warnings
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from driftline.learners.weights import Layout

# cuDNN wants each layer's weights in a storage of their own. Its copy is cheap.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")

Parts = dict[str, Tensor]


@dataclass(frozen=True)
class Network:
    cell: str
    units: tuple[int, ...]

    def layout(self, inputs: int, outputs: int) -> Layout:
        """Equation 1's W_u, W_f, W_c and W_o lie one under another, in PyTorch's order.

        `kernel` is their half that meets x_t, and `recurrent` the half that meets h_{t-1}.
        """
        layout: Layout = {}
        for layer, units in enumerate(self.units):
            gates = units * (4 if self.cell == "lstm" else 3)
            layout[f"kernel{layer}"] = gates, inputs
            layout[f"recurrent{layer}"] = gates, units
            layout[f"bias{layer}"] = (gates,)
            inputs = units
        return layout | {"output": (outputs, inputs), "output_bias": (outputs,)}

    def initial(self, layout: Layout, forget_bias: float, seed: int) -> Parts:
        """Keras's initialisation: Glorot-uniform kernels and orthogonal recurrent weights."""
        generator = torch.Generator().manual_seed(seed)
        parts = {name: torch.zeros(size) for name, size in layout.items()}
        for layer, units in enumerate(self.units):
            nn.init.xavier_uniform_(parts[f"kernel{layer}"], generator=generator)
            # QR rounds by the number of threads, but in float64 too finely for float32 to see.
            recurrent = parts[f"recurrent{layer}"]
            recurrent.copy_(nn.init.orthogonal_(recurrent.double(), generator=generator))
            # The second gate keeps the old state: an LSTM's Γ_f, and a GRU's update gate.
            parts[f"bias{layer}"][units : 2 * units] = forget_bias
        nn.init.xavier_uniform_(parts["output"], generator=generator)
        return parts

    def run(self, parts: Parts, carried: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 1 over [sub-batches, rows, columns], each starting from the carried h and c.

        Returns W_y h_t + b_y for every step, and the h and c in which the last sub-batch ends.
        """
        ends, training = [], torch.is_grad_enabled()
        for layer, start in enumerate(carried.split(list(self.units), -1)):
            h, c = (vector.repeat(1, len(x), 1) for vector in start)
            weights = [parts[f"{name}{layer}"] for name in ("kernel", "recurrent", "bias")]
            weights.append(torch.zeros_like(weights[-1]))  # PyTorch has a second bias.
            if self.cell == "lstm":
                x, h, c = torch.lstm(x, (h, c), weights, True, 1, 0.0, training, False, True)
            else:
                x, h = torch.gru(x, h, weights, True, 1, 0.0, training, False, True)
            ends.append(torch.stack([h[0, -1], c[0, -1]]))
        logits = nn.functional.linear(x.flatten(0, 1), parts["output"], parts["output_bias"])
        return logits, torch.cat(ends, -1).detach()
