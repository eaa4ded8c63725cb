//! Braid's engine: sessions, their journals, and the agent loop.
