//! The tools that Braid's agents call, and the trait for adding more.
