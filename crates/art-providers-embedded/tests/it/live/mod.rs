//! Real models, beside the Python libraries that they were published with.

mod choices;
mod embeddings;
