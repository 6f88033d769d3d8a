"""torchvision's networks, from both of PyTorch's exporters, before and after `tarn export`."""

import tempfile
from pathlib import Path

import numpy as np

from cross_checks.tools import Runtime, Tarn, check_file, compare
from tarn_bench.torchvision_models import NETWORKS, exported

BATCHES = (1, 3)
TOLERANCE = 1e-4


def largest_error(tarn: Tarn, name: str, model: Path) -> float:
    random = np.random.default_rng(0)
    inputs = [random.standard_normal((batch, *NETWORKS[name]), np.float32) for batch in BATCHES]
    original = Runtime(model)
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "model.onnx"
        tarn("export", model, "-o", saved)
        check_file(saved)
        again = Runtime(saved)
        for x in inputs:
            expected = original.run([x])
            results = {
                "Tarn": tarn.run(model, x),
                "Tarn after export": tarn.run(saved, x),
                "ONNX Runtime after export": again.run([x]),
            }
            for who, actual in results.items():
                errors.append(compare(f"{who}, batch {len(x)}", actual, expected, TOLERANCE))
    return max(errors)


def check(tarn: Tarn, name: str, exporter: str, cache: Path) -> str:
    """A pass is remembered for as long as Tarn stays the same, so that a run can resume."""
    model = exported(name, exporter, cache)
    record = model.with_name("passed.txt")
    if not (record.exists() and record.read_text().startswith(tarn.digest)):
        record.write_text(f"{tarn.digest}: error {largest_error(tarn, name, model):.1e}")
    return record.read_text().removeprefix(tarn.digest)
