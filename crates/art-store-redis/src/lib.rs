//! ART's journal in Redis.
