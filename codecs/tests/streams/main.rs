//! Tests of whole streams, through the public interface.

mod round_trip;
mod support;
