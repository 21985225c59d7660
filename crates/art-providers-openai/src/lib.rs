//! OpenAI Chat Completions and Responses adapters for ART.
