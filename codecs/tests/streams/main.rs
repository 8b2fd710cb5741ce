//! Tests of whole streams, through the public interface.

mod adapters;
mod bzip2_files;
mod damage;
mod layout;
mod peers;
mod round_trip;
mod salvage;
mod support;
