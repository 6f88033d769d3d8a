"""What Tarn saves must pass onnx.checker, and give the same results in ONNX Runtime."""

import tempfile
from pathlib import Path

import numpy as np

from cross_checks.tools import Array, CheckError, Runtime, Tarn, check_file, compare, numbered


def compare_in_runtime(model: Path, inputs: list[Array], expected: list[Array]) -> None:
    has_halves = any(array.dtype == np.float16 for array in inputs + expected)
    actual = Runtime(model, threads=1).run(inputs)
    compare("ONNX Runtime", actual, expected, 1e-2 if has_halves else 1e-4)


def passes_in_runtime(model: Path, inputs: list[Array], expected: list[Array]) -> bool:
    try:
        compare_in_runtime(model, inputs, expected)
    except CheckError:
        return False
    return True


def check_kept(folder: Path) -> str:
    """For a model that the C++ tests have left behind, with Tarn's results before it was saved."""
    check_file(folder / "model.onnx")
    inputs, expected = (numbered(folder, stem, ".npy") for stem in ("input", "output"))
    try:
        compare_in_runtime(folder / "model.onnx", inputs, expected)
    except CheckError as error:
        if "NOT_IMPLEMENTED" not in str(error):
            raise
        return " (checker only: ONNX Runtime lacks a kernel for this element type)"
    return ""


def check_case(tarn: Tarn, case: Path, tolerances: list[str]) -> str:
    """For an ONNX test folder. The saved model must also pass `tarn check` again."""
    data_sets = sorted(case.glob("test_data_set_*"))
    with tempfile.TemporaryDirectory() as name:
        saved = Path(name) / "model.onnx"
        tarn("export", case / "model.onnx", "-o", saved)
        check_file(saved)
        for data in data_sets:
            saved.with_name(data.name).symlink_to(data.resolve())
        tarn("check", name, "--threads", "1", *tolerances)
        for data in data_sets:
            inputs, expected = (numbered(data, stem, ".pb") for stem in ("input", "output"))
            try:
                compare_in_runtime(saved, inputs, expected)
            except CheckError:
                if passes_in_runtime(case / "model.onnx", inputs, expected):
                    raise
                return " (checker and Tarn only: ONNX Runtime fails on the original too)"
    return ""
