//! Scripted models, record and replay, and conformance suites for ART.
