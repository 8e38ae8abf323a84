"""Inner loops that are shaped for XLA, so that a model's own file can show its equation.

Tests hold each kernel to a plain statement, but cannot see its speed: after a change, run its
benchmark.
"""
