//! ART's journal in a SQLite file.
