//! The bzip2 format.
