"""Trains a residual network in PyTorch and in Tarn from the same start, and compares the weights.

With --demo, it instead has ONNX Runtime test the model that scripts/demo saved.
"""

import argparse
import gzip
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from cross_checks.tools import Runtime, check_file

STEPS, BATCH, CLASSES = 20, 16, 10


@dataclass
class Recipe:
    optimizer: str
    settings: dict[str, float]
    extras: dict[str, float] = field(default_factory=dict)


RECIPES = {
    "SGD": Recipe("SGD", {"lr": 0.02}),
    "SGD, momentum": Recipe("SGD", {"lr": 0.005, "momentum": 0.9}),
    "SGD, Nesterov, decay": Recipe(
        "SGD", {"lr": 0.005, "momentum": 0.9, "nesterov": 1, "weight_decay": 0.05}
    ),
    "Adam": Recipe("Adam", {"lr": 1e-3}),
    "Adam, decay": Recipe("Adam", {"lr": 1e-3, "weight_decay": 0.05}),
    "AdamW": Recipe("AdamW", {"lr": 1e-3, "weight_decay": 0.5}),
    "AdamW, clipping, cosine, smoothing, class weights": Recipe(
        "AdamW",
        {"lr": 1e-3, "weight_decay": 0.1},
        {"max_norm": 1, "cosine": STEPS, "label_smoothing": 0.1},
    ),
}


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int) -> Any:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def make_block(inputs: int, outputs: int, stride: int) -> Any:
    return nn.ModuleDict(
        {
            "first": conv_norm(inputs, outputs, 3, stride),
            "second": conv_norm(outputs, outputs, 3, 1),
            "shortcut": nn.Identity() if stride == 1 else conv_norm(inputs, outputs, 1, stride),
        }
    )


def make_network() -> Any:
    torch.manual_seed(0)
    return nn.ModuleDict(
        {
            "stem": conv_norm(3, 16, 3, 1),
            "block1": make_block(16, 16, 1),
            "block2": make_block(16, 32, 2),
            "head": nn.Linear(32, CLASSES),
        }
    )


def forward(network: Any, images: Any) -> Any:
    h = nn.functional.max_pool2d(network.stem(images).relu(), 3, 2, 1)
    for block in (network.block1, network.block2):
        h = (block.second(block.first(h).relu()) + block.shortcut(h)).relu()
    return network.head(h.mean((2, 3)))


def make_batches(recipe: Recipe, dtype: Any) -> dict[str, Any]:
    torch.manual_seed(1)
    labels = torch.randint(CLASSES, (STEPS, BATCH))
    images = torch.randn(CLASSES, 3, 1, 1)[labels] + torch.randn(STEPS, BATCH, 3, 16, 16)
    batches = {"images": images.to(dtype), "labels": labels}
    if recipe.extras:
        batches["class_weights"] = (torch.rand(CLASSES) + 0.5).to(dtype)
    return batches


def train_in_pytorch(recipe: Recipe, dtype: Any) -> dict[str, Any]:
    network, batches = make_network().to(dtype), make_batches(recipe, dtype)
    optimizer = getattr(torch.optim, recipe.optimizer)(network.parameters(), **recipe.settings)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    loss = nn.CrossEntropyLoss(
        batches.get("class_weights"), label_smoothing=recipe.extras.get("label_smoothing", 0)
    )
    for images, labels in zip(batches["images"], batches["labels"], strict=True):
        optimizer.zero_grad()
        loss(forward(network, images), labels).backward()
        if "max_norm" in recipe.extras:
            nn.utils.clip_grad_norm_(network.parameters(), recipe.extras["max_norm"])
        optimizer.step()
        if "cosine" in recipe.extras:
            schedule.step()
    return dict(network.state_dict())


def train_in_tarn(recipe: Recipe, dtype: Any, program: Path) -> dict[str, Any]:
    settings = {key: str(value) for key, value in (recipe.settings | recipe.extras).items()}
    with tempfile.TemporaryDirectory() as folder:
        weights, batches, result = (Path(folder, name) for name in ("weights", "batches", "result"))
        save_file(make_network().to(dtype).state_dict(), weights)
        save_file(make_batches(recipe, dtype), batches, settings | {"optimizer": recipe.optimizer})
        subprocess.run([program, weights, batches, result], check=True)
        return {name: tensor.clone() for name, tensor in load_file(result).items()}


def difference(actual: dict[str, Any], expected: dict[str, Any]) -> float:
    """The worst tensor's distance from the expected, as a share of how far training moved it."""
    start = make_network().state_dict()
    shares = [
        (actual[name] - wanted).norm() / (wanted - start[name]).norm()
        for name, wanted in expected.items()
        if wanted.is_floating_point()
    ]
    return float(torch.tensor(shares).max())


def compare_optimizers(program: Path) -> bool:
    # In float32, a rounding error now and then flips a ReLU, and the runs drift apart from there.
    tolerances = {torch.float64: 1e-9, torch.float32: 1e-2}
    passed = True
    for title, recipe in RECIPES.items():
        expected = {dtype: train_in_pytorch(recipe, dtype) for dtype in tolerances}
        for dtype, tolerance in tolerances.items():
            off = difference(train_in_tarn(recipe, dtype, program), expected[dtype])
            passed = passed and off <= tolerance
            print(f"{'PASS' if off <= tolerance else 'FAIL'}  {dtype}  {off:.1e}  {title}")
        drift = difference(expected[torch.float32], expected[torch.float64])
        print(f"      PyTorch's float32 is {drift:.1e} from its float64")
    return passed


def check_demo(model: Path, data: Path) -> bool:
    def read(name: str, header_bytes: int) -> Any:
        return np.frombuffer(gzip.decompress((data / name).read_bytes())[header_bytes:], np.uint8)

    check_file(model)
    images = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 100, 1, 28, 28) / np.float32(255)
    runtime = Runtime(model)
    guesses = np.concatenate([runtime.run([batch])[0].argmax(1) for batch in images])
    accuracy = float((guesses == read("t10k-labels-idx1-ubyte.gz", 8)).mean())
    print(f"ONNX Runtime's accuracy with {model} is {accuracy:.2%}")
    return accuracy >= 0.9


def main() -> None:
    parser = argparse.ArgumentParser("scripts/check-training", description=__doc__)
    parser.add_argument("--program", type=Path, default="build/bin/train_residual")
    parser.add_argument("--demo", type=Path, nargs="?", const="build/fashion.onnx")
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    given = parser.parse_args()
    passed = check_demo(given.demo, given.data) if given.demo else compare_optimizers(given.program)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
