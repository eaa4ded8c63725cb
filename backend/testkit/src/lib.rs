//! A strict scripted model server for Braid's tests and benchmarks.
