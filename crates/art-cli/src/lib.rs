//! The art and art-worker binaries.
