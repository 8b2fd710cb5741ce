//! The bzip2 format.

mod crc;
pub mod encode;

pub mod decode;
