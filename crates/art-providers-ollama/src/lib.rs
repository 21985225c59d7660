//! Ollama adapter for ART.
