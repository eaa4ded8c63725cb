//! Braid's page.
