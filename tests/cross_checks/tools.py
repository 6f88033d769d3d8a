"""Running a model in Tarn and in ONNX Runtime, and comparing the results."""

import hashlib
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray

Array = NDArray[Any]


class CheckError(Exception):
    pass


class Tarn:
    def __init__(self, program: Path) -> None:
        self.program = program
        # A shared build has its code in libraries.
        files = [program, *sorted(program.parent.parent.glob("lib/libtarn*.so"))]
        self.digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    def __call__(self, *arguments: str | Path) -> None:
        done = subprocess.run([self.program, *arguments], capture_output=True, text=True)
        if done.returncode != 0:
            lines = f"{done.stdout}{done.stderr}".splitlines()
            raise CheckError(lines[0] if lines else f"tarn ended with status {done.returncode}")

    def run(self, model: Path, x: Array) -> list[Array]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            np.save(folder / "x.npy", x)
            self("run", model, "--input", folder / "x.npy", "--output-dir", folder)
            return numbered(folder, "output", ".npy")


def numbered(folder: Path, stem: str, suffix: str) -> list[Array]:
    count = len(list(folder.glob(f"{stem}_*{suffix}")))
    paths = [folder / f"{stem}_{number}{suffix}" for number in range(count)]
    if suffix == ".npy":
        return [np.load(path) for path in paths]
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def check_file(model: Path) -> None:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise CheckError(f"onnx.checker: {error}") from error


class Runtime:
    """A session of ONNX Runtime, whose errors have no common base class."""

    def __init__(self, model: Path, threads: int = 0) -> None:
        options = ort.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self.session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise CheckError(f"ONNX Runtime: {error}") from error

    def run(self, inputs: list[Array]) -> list[Array]:
        names = [port.name for port in self.session.get_inputs()]
        try:
            return list(self.session.run(None, dict(zip(names, inputs, strict=True))))
        except Exception as error:
            raise CheckError(f"ONNX Runtime: {error}") from error


def compare(what: str, actual: list[Array], expected: list[Array], tolerance: float) -> float:
    """The largest error, relative to its output's largest value. Integers must be equal."""
    worst = 0.0
    for got, wanted in zip(actual, expected, strict=True):
        if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
            raise CheckError(f"{what}: {got.dtype} {got.shape}, not {wanted.dtype} {wanted.shape}")
        differs = (got != wanted) & ~((got != got) & (wanted != wanted))
        if not differs.any():
            continue
        if wanted.dtype.kind in "biu":
            raise CheckError(f"{what}: {differs.sum()} of {differs.size} integers differ")
        # The lowest finite value stands for an empty window, and is no measure of scale.
        sizes = np.abs(wanted.astype(np.float64))
        scale = np.max(sizes, where=sizes < 1e38, initial=1e-6)
        error = float(np.abs(got[differs].astype(np.float64) - wanted[differs]).max() / scale)
        if not error <= tolerance:
            raise CheckError(f"{what}: off by {error:.2g} of the largest value")
        worst = max(worst, error)
    return worst
