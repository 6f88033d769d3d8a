"""ONNX Runtime: the forward pass, on bound buffers, with and without its graph optimisations."""

import math
from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import GraphProto, NodeProto, helper, numpy_helper

from tarn_bench.task import Array, Broadcast, Configuration, Pooling, Reduce, Task

NAME = "ONNX Runtime"
VERSION = ort.__version__

OPSET = 22
IR_VERSION = 10
POOLINGS = {"max": "MaxPool", "avg": "AveragePool", "sum": "AveragePool", "lp": "LpPool"}

# An operator, its constant input if it has one, and its attributes.
Step = tuple[str, Array | None, dict[str, Any]]


def use_threads(count: int) -> None:
    # One pool for all sessions, or an idle session's threads would spin against the timed one.
    ort.set_global_thread_pool_sizes(count, 1)


def accepts(task: Task) -> bool:
    if task.direction != "forward" or task.dtype == "bfloat16":
        return False
    if not isinstance(task.operation, Pooling):
        return True
    pooling = task.operation
    if pooling.adaptive or (pooling.op != "max" and "float" not in task.dtype):
        return False
    # It refuses a pad as wide as the kernel.
    pads = zip(pooling.pad_begin, end_pads(pooling), pooling.kernel, strict=True)
    return all(max(begin, end) < kernel for begin, end, kernel in pads)


def end_pads(pooling: Pooling) -> list[int]:
    """A sum is a mean that counts the overhang too."""
    if pooling.op != "sum":
        return pooling.pad_end
    return [pad + more for pad, more in zip(pooling.pad_end, pooling.overhang, strict=True)]


def window_steps(pooling: Pooling, dtype: str) -> list[Step]:
    name = POOLINGS[pooling.op]
    attributes: dict[str, Any] = {"p": int(pooling.p)} if pooling.op == "lp" else {}
    if pooling.is_global and pooling.op == "avg":
        return [("GlobalAveragePool", None, {})]
    attributes |= {
        "kernel_shape": pooling.kernel,
        "strides": pooling.stride,
        "dilations": pooling.dilation,
        "pads": pooling.pad_begin + end_pads(pooling),
        "ceil_mode": int(any(pooling.overhang)),
    }
    if pooling.op == "avg":
        attributes["count_include_pad"] = int(pooling.count_include_pad)
    if pooling.op != "sum":
        return [(name, None, attributes)]
    attributes |= {"ceil_mode": 0, "count_include_pad": 1}
    return [(name, None, attributes), ("Mul", np.array(math.prod(pooling.kernel), dtype), {})]


def steps_of(task: Task) -> list[Step]:
    match task.operation:
        case Reduce(op=op, axes=axes):
            return [("Reduce" + op.capitalize(), np.array(axes, np.int64), {"keepdims": 0})]
        case Broadcast(op=op):
            return [("Max" if op == "maximum" else op.capitalize(), None, {})]
        case Pooling() as pooling:
            steps = window_steps(pooling, task.dtype)
            if not pooling.channels_last:
                return steps
            # This is how a channels-last model says it, and the optimiser may remove them.
            last = len(pooling.input) - 1
            before: Step = ("Transpose", None, {"perm": [0, last, *range(1, last)]})
            after: Step = ("Transpose", None, {"perm": [0, *range(2, last + 1), 1]})
            return [before, *steps, after]


def graph_of(steps: list[Step], inputs: dict[str, Array], y: Array) -> GraphProto:
    nodes: list[NodeProto] = []
    constants = []
    operands = list(inputs)
    for number, (name, constant, attributes) in enumerate(steps, 1):
        if constant is not None:
            constants.append(numpy_helper.from_array(constant, f"constant{number}"))
            operands.append(constants[-1].name)
        output = "y" if number == len(steps) else f"value{number}"
        nodes.append(helper.make_node(name, operands, [output], **attributes))
        operands = [output]
    element = helper.np_dtype_to_tensor_dtype(y.dtype)
    *ins, out = (
        helper.make_tensor_value_info(name, element, array.shape)
        for name, array in (inputs | {"y": y}).items()
    )
    return helper.make_graph(nodes, "task", ins, [out], constants)


def bind(graph: GraphProto, level: Any, inputs: dict[str, Array], y: Array) -> Configuration:
    options = ort.SessionOptions()
    options.use_per_session_threads = False
    options.graph_optimization_level = level
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    return Configuration(partial(session.run_with_iobinding, binding), lambda _: [y])


def prepare(task: Task, inputs: list[Array]) -> dict[str, Configuration]:
    named = {f"x{index}": array for index, array in enumerate(inputs)}
    y = task.empty(task.operation.result)
    graph = graph_of(steps_of(task), named, y)
    levels = {"optimised": ort.GraphOptimizationLevel.ORT_ENABLE_ALL}
    # Optimising wraps 2-D pooling in conversions to a blocked layout, which may cost more.
    if isinstance(task.operation, Pooling) and len(task.operation.kernel) == 2:
        levels["plain"] = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return {name: bind(graph, level, named, y) for name, level in levels.items()}
