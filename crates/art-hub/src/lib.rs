//! ART's diagnostics web page.
