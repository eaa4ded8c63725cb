"""Braid's benchmarks. docs/performance.md says what they measure."""
