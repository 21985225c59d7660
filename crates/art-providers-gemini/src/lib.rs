//! Gemini adapter for ART.
