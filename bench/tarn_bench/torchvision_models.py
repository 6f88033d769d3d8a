"""torchvision's networks with random but realistic weights, and their exports, which are cached."""

import math
import shutil
import warnings
from pathlib import Path
from typing import Any

IMAGE = (3, 224, 224)
# Each network's input, without the batch axis.
NETWORKS: dict[str, tuple[int, ...]] = {
    "resnet18": IMAGE,
    "resnet50": IMAGE,
    "squeezenet1_1": IMAGE,
    "googlenet": IMAGE,
    "densenet121": IMAGE,
    "mobilenet_v2": IMAGE,
    "vgg11": IMAGE,
    "alexnet": IMAGE,
    "inception_v3": (3, 299, 299),
    "mobilenet_v3_large": IMAGE,
    "efficientnet_b0": IMAGE,
    "shufflenet_v2_x1_0": IMAGE,
    "convnext_tiny": IMAGE,
    "vit_b_16": IMAGE,
    "r3d_18": (3, 16, 112, 112),
}
EXPORTERS = ("torchscript", "dynamo")
TORCHSCRIPT_OPSET = 17

# An export with PyTorch's first weights, in which BatchNorm is not folded away.
TRAINABLE = "trainable"
SMALL_CNN = "small_cnn"
# The batch that each network is trained on.
TRAINED = {SMALL_CNN: (64, 1, 28, 28), "resnet18": (16, 3, 128, 128)}


def randomise(network: Any, example: Any) -> None:
    """The default weights hide faults: biases are zero, and BatchNorm does nothing."""
    import torch

    with torch.no_grad():
        for name, weights in network.named_parameters():
            if name.endswith("layer_scale") or (weights.ndim == 1 and name.endswith("weight")):
                weights.uniform_(0.25, 0.75)
            elif weights.ndim == 1:
                weights.normal_(0.1, 0.1)
            else:
                weights.normal_(0, math.sqrt((1 if weights.ndim == 2 else 2) / weights[0].numel()))
        norms = [layer for layer in network.modules() if hasattr(layer, "running_var")]
        network.eval()
        for layer in norms:
            layer.train().momentum = 1.0
        if norms:
            network(example)
        for layer in norms:
            # A variance from so few samples may be near zero, which no trained network has.
            layer.running_var += layer.running_var.mean() * 0.1
    network.eval()


def untrained(name: str) -> Any:
    import torchvision
    from torch import nn

    if name == SMALL_CNN:
        return nn.Sequential(
            *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)),
        )
    has_side_heads = name in ("googlenet", "inception_v3")
    options = {"aux_logits": False, "init_weights": False} if has_side_heads else {}
    return torchvision.models.get_model(name, **options)


def export(name: str, form: str, path: Path) -> None:
    import torch

    torch.manual_seed(0)
    network = untrained(name)
    example = torch.randn(2, *(TRAINED[name][1:] if form == TRAINABLE else NETWORKS[name]))
    if form != TRAINABLE:
        randomise(network, example)
    options: dict[str, Any] = {"dynamo": True, "dynamic_shapes": ({0: "batch"},), "verbose": False}
    if form != "dynamo":
        options = {
            "dynamo": False,
            "dynamic_axes": {"input": {0: "batch"}, "output": {0: "batch"}},
            "opset_version": TORCHSCRIPT_OPSET,
            "do_constant_folding": form != TRAINABLE,
        }
        torch.save(network.state_dict(), path.with_name("weights.pt"))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network, (example,), path, input_names=["input"], output_names=["output"], **options
        )


def exported(name: str, form: str, cache: Path) -> Path:
    """The network's ONNX file, with a batch axis of any size. Only the first call needs PyTorch.

    `form` is one of EXPORTERS, or TRAINABLE.
    """
    folder = cache / f"{name}.{form}"
    if not folder.exists():
        unfinished = cache / f".{folder.name}"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        export(name, form, unfinished / "model.onnx")
        unfinished.rename(folder)
    return folder / "model.onnx"


def restore(model: Path) -> Any:
    """The PyTorch network that the TorchScript exporter made this file from."""
    import torch

    with torch.device("meta"):
        network = untrained(model.parent.stem)
    network.load_state_dict(torch.load(model.with_name("weights.pt")), assign=True)
    return network
