"""A face detector in the manner of RetinaFace: a ResNet50, a feature pyramid and two heads."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import torch
from torch import nn
from torch.nn.functional import interpolate
from transformers import ResNetConfig, ResNetModel


class Backbone(nn.Module):
    """ResNet50's 16 bottlenecks, in four stages of these widths. It returns the last three."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        config = ResNetConfig(embedding_size=widths[0] // 4, hidden_sizes=list(widths))
        self.resnet = ResNetModel(config)

    def forward(self, image: Any) -> Any:
        return self.resnet(image, output_hidden_states=True).hidden_states[-3:]


class PlainResNet(Backbone):
    """The last stage's output alone. On 1.11.0, one that feeds further layers comes out `None`."""

    def forward(self, image: Any) -> Any:
        return super().forward(image)[-1]


class Context(nn.Module):
    """Three receptive fields side by side. Its Relu after a Concat is what breaks the graph."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.near = conv(width, width // 2)
        self.middle = conv(width, width // 4)
        self.far = conv(width // 4, width // 4)

    def forward(self, level: Any) -> Any:
        middle = self.middle(level)
        return torch.cat([self.near(level), middle, self.far(middle)], dim=1).relu()


class Detector(nn.Module):
    """An image to a box and two class scores for each anchor."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        width = widths[0]
        self.backbone = Backbone(widths)
        self.laterals = nn.ModuleList(conv(stage, width, 1) for stage in widths[-3:])
        self.contexts = nn.ModuleList(Context(width) for _ in range(3))
        self.boxes = nn.ModuleList(conv(width, 2 * 4, 1) for _ in range(3))
        self.scores = nn.ModuleList(conv(width, 2 * 2, 1) for _ in range(3))

    def forward(self, image: Any) -> Any:
        levels = [lateral(x).relu() for lateral, x in zip(self.laterals, self.backbone(image))]
        for n in (1, 0):
            # Given a size, torch exports a Resize whose `roi` and `scales` are empty Constants.
            levels[n] = levels[n] + interpolate(levels[n + 1], levels[n].shape[2:], mode="nearest")
        features = [context(level) for context, level in zip(self.contexts, levels)]
        return per_anchor(self.boxes, features, 4), per_anchor(self.scores, features, 2)


def conv(inputs: int, outputs: int, size: int = 3) -> Any:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2)


def per_anchor(heads: Any, features: Sequence[Any], values: int) -> Any:
    maps = [head(feature).permute(0, 2, 3, 1) for head, feature in zip(heads, features)]
    return torch.cat([x.contiguous().view(x.shape[0], -1, values) for x in maps], dim=1)


def seeded(network: type[Any], widths: Sequence[int]) -> Any:
    """Random weights that behave like trained ones: the outputs follow the image, and calmly."""
    torch.manual_seed(0)
    model = network(widths)
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            nn.init.zeros_(layer.bias)
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            if name.endswith("layer.2.normalization"):  # the end of a residual branch
                nn.init.constant_(layer.weight, 0.1)
    model.train()(torch.randn(4, 3, 128, 128))  # sets each BatchNorm's statistics
    return model.eval()


def export(model: Any, path: Path, axes: dict[str, list[int]], *, dynamic: bool = True) -> None:
    """Trace on one 128×128 image. `axes` names the outputs, and gives those axes that can vary."""
    torch.onnx.export(
        model,
        torch.randn(1, 3, 128, 128),
        str(path),
        opset_version=11,
        input_names=["image"],
        output_names=list(axes),
        dynamic_axes={"image": {0: "batch", 2: "height", 3: "width"}, **axes} if dynamic else None,
    )
