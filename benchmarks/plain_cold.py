"""The paper's COLD from torch's own layers, run eagerly: the baseline of a training step."""

import torch
from torch import nn


class PlainCold(nn.Module):
    def __init__(self, labels, mean, std, width=256, blocks=14, heads=8, dropout=0.2):
        super().__init__()
        self.mean, self.std = mean, std
        self.embed = nn.Linear(201, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Linear(width, width),
                nn.Dropout(dropout),
                nn.ReLU(),
                nn.Linear(width, width),
                nn.Dropout(dropout),
            )
            for _ in range(blocks)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(blocks + 1))
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.predict = nn.Linear(width, labels)
        self.alpha = nn.Parameter(torch.ones(labels))

    def forward(self, current):
        """Each label's probability."""
        window = torch.hann_window(400, device=current.device)
        standard = (current - self.mean) / self.std
        x = torch.stft(standard, 400, 80, window=window, return_complex=True).abs() / 20
        x = self.embed(x.transpose(1, 2))
        for block, norm in zip(self.blocks, self.norms, strict=False):
            x = torch.relu(norm(x + block(x)))
        x = self.norms[-1](x + self.attention(x, x, x, need_weights=False)[0])
        return 1 / (1 + self.alpha * torch.exp(-self.predict(x.mean(1))))


@torch.no_grad()
def require_same_network(ours, facts):
    """Fail unless the baseline does the same work. It overwrites the weights of `ours`."""
    plain = PlainCold(len(facts.labels), facts.mean, facts.std)
    pairs = [(ours.embed, plain.embed), (ours.predict, plain.predict), (ours.norm, plain.norms[-1])]
    pairs.append((ours.project, plain.attention.out_proj))
    for block, layers, norm in zip(ours.blocks, plain.blocks, plain.norms, strict=False):
        pairs += [(block.first, layers[0]), (block.second, layers[3]), (block.norm, norm)]
    for own, other in pairs:
        own.load_state_dict(other.state_dict())
    ours.attend.weight.copy_(plain.attention.in_proj_weight)
    ours.attend.bias.copy_(plain.attention.in_proj_bias)
    current = torch.randn(2, 4000) * 5
    assert torch.allclose(ours.eval()(current).sigmoid(), plain.eval()(current), atol=1e-5)
