"""OpenVINO, compiled for the inputs' shapes and for latency, and held to float32."""

from functools import partial

import openvino

from tarn_bench.networks.side import Job, Loaded, serve


def load(job: Job) -> Loaded:
    core = openvino.Core()
    model = core.read_model(job.model)
    model.reshape({number: list(array.shape) for number, array in enumerate(job.inputs)})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": job.threads,
        # Otherwise two threads of one core count as one.
        "ENABLE_HYPER_THREADING": True,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    call = partial(request.infer, job.inputs, share_inputs=True, share_outputs=True)
    return Loaded(call, lambda: call().to_tuple())


if __name__ == "__main__":
    serve(openvino.__version__.partition("-")[0], load)
