//! ART's Redis job protocol: worker, client and inspection.
