"""What is compared, and with whom."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from tarn_bench.networks.measure import Meter
from tarn_bench.networks.process import Process, Side, Task
from tarn_bench.networks.report import Row
from tarn_bench.networks.side import save_numbered
from tarn_bench.task import Array
from tarn_bench.torchvision_models import NETWORKS, TRAINABLE, TRAINED, exported

SEVEN = list(NETWORKS)[:7]
BATCHES = (1, 16)
# Rows, inner size and columns.
PRODUCTS = ((1024, 1024, 1024), (2048, 2048, 2048), (3152, 768, 3072))
CLASSES = 10
MEMORY = "peak memory, MiB"


def python_side(library: str, configuration: str = "", python: str = sys.executable) -> Side:
    module = f"tarn_bench.networks.{library.lower().replace(' ', '')}_side"
    return Side(library, (python, "-m", module), configuration)


RUNTIMES = [python_side("ONNX Runtime"), python_side("OpenVINO")]


def normal(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def write_product(path: Path, rows: int, weights: Array, are_fixed: bool) -> None:
    def port(name: str, shape: tuple[int, ...]) -> onnx.ValueInfoProto:
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    inner, columns = weights.shape
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["a", "b"], ["y"])],
        "product",
        [port("a", (rows, inner)), port("b", weights.shape)],
        [port("y", (rows, columns))],
        [onnx.numpy_helper.from_array(weights, "b")] if are_fixed else [],
    )
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), path)


def peak_memory(process: Process, _: float) -> float:
    return process.peak_megabytes()


@dataclass
class Suites:
    options: argparse.Namespace
    meter: Meter
    scratch: Path

    def tarn(self, device: str = "") -> Side:
        configuration = device or ("AVX2" if self.options.no_avx512 else "")
        return Side("Tarn", (str(self.options.bin / "tarn_side"),), configuration)

    def pytorch(self, device: str = "") -> list[Side]:
        forms = ["", "channels last"] + ["channels last, compiled"] * self.options.compile
        python = self.options.gpu_python if device else sys.executable
        return [python_side("PyTorch", f"{form} {device}", python) for form in forms]

    def wants(self, name: str) -> bool:
        return not self.options.case or any(part in name for part in self.options.case)

    def task(self, work: str, model: Path, inputs: list[Array]) -> Task:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        save_numbered(folder, "input", inputs)
        return Task(work, model.absolute(), folder)

    def inference(self, name: str, batch: int) -> Task:
        model = exported(name, "torchscript", self.options.cache)
        return self.task("infer", model, [normal(batch, *NETWORKS[name])])

    def training(self, name: str) -> Task:
        labels = np.arange(TRAINED[name][0]) % CLASSES
        model = exported(name, TRAINABLE, self.options.cache)
        return self.task("train", model, [normal(*TRAINED[name]), labels])

    def timed(self, name: str, column: str, task: Task, sides: list[Side]) -> Row:
        return Row(name, f"{column}, ms", self.meter.warm_milliseconds(task, sides))

    def seven(self, sides: list[Side]) -> Iterator[Row]:
        for batch in BATCHES:
            for name in filter(self.wants, SEVEN):
                yield self.timed(name, f"batch {batch}", self.inference(name, batch), sides)

    def networks(self) -> Iterator[Row]:
        return self.seven([self.tarn(), *RUNTIMES])

    def more_networks(self) -> Iterator[Row]:
        sides = [self.tarn(), *RUNTIMES]
        for name in filter(self.wants, list(NETWORKS)[len(SEVEN) :]):
            yield self.timed(name, "batch 1", self.inference(name, 1), sides)
        for model in (
            path for top in self.options.models for path in sorted(top.rglob("model.onnx"))
        ):
            if self.wants(model.parent.name):
                files = sorted(
                    model.parent.glob("test_data_set_0/input_*.pb"),
                    key=lambda file: int(file.stem[6:]),
                )
                inputs = [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
                task = self.task("infer", model, inputs)
                yield self.timed(model.parent.name, "given models", task, sides)

    def training_steps(self) -> Iterator[Row]:
        sides = [self.tarn(), *self.pytorch()]
        tasks = {name: self.training(name) for name in filter(self.wants, TRAINED)}
        for name, task in tasks.items():
            yield self.timed(name, "step", task, sides)
        for name, task in tasks.items():
            yield Row(name, MEMORY, *self.meter.cold(task, sides, 1, peak_memory))

    def matmul(self) -> Iterator[Row]:
        program = (str(self.options.bin / "onednn_side"),)
        for are_fixed in (True, False):
            forms = ["plain", "packed"] if are_fixed else ["plain"]
            sides = [self.tarn(), *(Side("oneDNN", program, form) for form in forms)]
            for rows, inner, columns in PRODUCTS:
                if not self.wants(name := f"{rows}x{inner}x{columns}"):
                    continue
                weights = normal(columns, inner).T.copy()
                inputs = [normal(rows, inner)] + [weights] * (not are_fixed)
                task = self.task("infer", self.scratch / "product.onnx", inputs)
                write_product(task.model, rows, weights, are_fixed)
                np.save(task.folder / "weights.npy", weights)
                yield self.timed(name, "by weights" if are_fixed else "two inputs", task, sides)

    def start_up(self) -> Iterator[Row]:
        sides = [self.tarn(), RUNTIMES[0]]
        # A round has one sample, and the cost of fresh memory varies severalfold.
        rounds = 2 * self.meter.rounds

        def first_result(process: Process, load_seconds: float) -> float:
            # The peer is not charged for starting Python.
            return 1e3 * (load_seconds + process.start_up_seconds * (process.side == sides[0]))

        for name in filter(self.wants, ["resnet18", "resnet50"]):
            task = self.inference(name, 1)
            time, memory = self.meter.cold(task, sides, rounds, first_result, peak_memory)
            yield Row(name, "first result, ms", time)
            yield Row(name, MEMORY, memory)

    def gpu_networks(self) -> Iterator[Row]:
        probe = "import torch, torchvision; assert torch.cuda.is_available()"
        if subprocess.run([self.options.gpu_python, "-c", probe], capture_output=True).returncode:
            print(f"Skipped: {self.options.gpu_python} has no PyTorch and torchvision with a GPU.")
            return
        sides = [self.tarn("cuda"), *self.pytorch("cuda")]
        yield from self.seven(sides)
        for name in filter(self.wants, TRAINED):
            yield self.timed(name, "step", self.training(name), sides)


SUITES: dict[str, Callable[[Suites], Iterator[Row]]] = {
    "networks": Suites.networks,
    "more-networks": Suites.more_networks,
    "training": Suites.training_steps,
    "matmul": Suites.matmul,
    "start-up": Suites.start_up,
    "gpu-networks": Suites.gpu_networks,
}
