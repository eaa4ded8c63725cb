//! The scripted model and sample data of the demo.
