//! Reads configuration and wires ART's crates together.
