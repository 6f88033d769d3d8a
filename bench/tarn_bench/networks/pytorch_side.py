"""PyTorch in float32. A configuration has any of "channels last", "compiled" and "cuda"."""

from typing import Any

import numpy as np
import torch

# Imported here so that it counts as start-up.
import torchvision  # noqa: F401

from tarn_bench.networks.side import Job, Loaded, serve
from tarn_bench.torchvision_models import restore


def for_inference(network: Any, x: Any) -> Loaded:
    network.eval()

    def call() -> Any:
        with torch.inference_mode():
            y = network(x)
        if x.is_cuda:
            torch.cuda.synchronize()
        return y

    return Loaded(call, lambda: [call().cpu().numpy()])


def for_training(network: Any, x: Any, labels: Any) -> Loaded:
    """The optimiser is that of tarn_side.cc. The result is each step's loss."""
    network.train()
    optimiser = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9, fused=True)
    losses = []

    def step() -> None:
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(x), labels)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())

    return Loaded(step, lambda: [np.array(losses)])


def load(job: Job) -> Loaded:
    torch.set_num_threads(job.threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    device = "cuda" if "cuda" in job.configuration else "cpu"
    last = "channels last" in job.configuration
    layout = torch.channels_last if last else torch.contiguous_format
    network = restore(job.model).to(device, memory_format=layout)
    if "compiled" in job.configuration:
        network = torch.compile(network)
    x, *labels = (torch.from_numpy(array).to(device) for array in job.inputs)
    x = x.contiguous(memory_format=layout)
    return for_training(network, x, *labels) if job.work == "train" else for_inference(network, x)


if __name__ == "__main__":
    serve(torch.__version__, load)
