"""Checks of Tarn against ONNX Runtime and onnx.checker. scripts/cross-check runs them."""
