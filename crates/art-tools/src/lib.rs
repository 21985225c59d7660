//! ART's tool registry, policy and built-in tools.
