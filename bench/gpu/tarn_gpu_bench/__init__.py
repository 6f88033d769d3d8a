"""Times Tarn on a GPU beside a plain copy, cuDNN and PyTorch."""
