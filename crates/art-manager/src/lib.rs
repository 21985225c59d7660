//! ART's provider pool, reasoning engine, retry and fallback.
