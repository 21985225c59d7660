//! What ART's HTTP adapters share: client, framing, clocks and error classes.
