"""ONNX Runtime with all its optimisations, which know the batch size."""

from functools import partial

import onnxruntime as ort

from tarn_bench.networks.side import Job, Loaded, serve


def load(job: Job) -> Loaded:
    options = ort.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 3
    options.add_free_dimension_override_by_name("batch", len(job.inputs[0]))
    session = ort.InferenceSession(job.model, options, ["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    call = partial(session.run, None, dict(zip(names, job.inputs, strict=True)))
    return Loaded(call, call)


if __name__ == "__main__":
    serve(ort.__version__, load)
