"""Crops of the photographs that ship with scikit-image, scikit-learn and Matplotlib."""

from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageOps

from benchmark.trained.batches import Array

# No photograph is in both sets.
CALIBRATION = (
    ("matplotlib", "matplotlib/mpl-data/sample_data/grace_hopper.jpg"),
    ("scikit-image", "skimage/data/coins.png"),
    ("scikit-image", "skimage/data/rocket.jpg"),
    ("scikit-learn", "sklearn/datasets/images/china.jpg"),
)
EVALUATION = (
    ("scikit-image", "skimage/data/astronaut.png"),
    ("scikit-image", "skimage/data/camera.png"),
    ("scikit-image", "skimage/data/chelsea.png"),
    ("scikit-image", "skimage/data/coffee.png"),
    ("scikit-image", "skimage/data/motorcycle_left.png"),
    ("scikit-learn", "sklearn/datasets/images/flower.jpg"),
)
# A square's side as a share of the shorter edge, and its position across and down.
CROPS = (
    (1.0, 0.5, 0.5),
    (0.85, 0.5, 0.5),
    (0.8, 0.2, 0.0),
    (0.8, 0.8, 1.0),
    (0.9, 0.0, 0.5),
    (0.9, 1.0, 0.5),
    (0.7, 0.5, 0.2),
    (0.7, 0.5, 0.8),
)
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def crops(photographs: tuple[tuple[str, str], ...], each: int, size: int) -> Array:
    """Return `each` crops of every photograph, normalized, as NCHW. Every other one is mirrored."""
    squares = []
    for number, (share, across, down) in enumerate(CROPS[:each]):
        for package, file in photographs:
            image = Image.open(str(distribution(package).locate_file(file))).convert("RGB")
            side = share * min(image.size)
            left, top = across * (image.width - side), down * (image.height - side)
            square = image.resize((size, size), box=(left, top, left + side, top + side))
            squares.append(np.asarray(ImageOps.mirror(square) if number % 2 else square))
    pixels = (np.stack(squares) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)
