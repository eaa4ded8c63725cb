//! The only part of Braid that touches the user's files or starts commands.
