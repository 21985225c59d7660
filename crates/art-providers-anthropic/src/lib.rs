//! Anthropic Messages adapter for ART.
