"""The Gaussian kernel on grids for CUDA tensors, in Triton.

`passes` convolves along one axis, `combine` does the arithmetic between convolutions, and `kernel`
replays the recorded loop through both, as a CUDA graph.
"""
