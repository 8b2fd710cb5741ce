//! The two binary protocols between Hadoop and a program.

use std::io;

use super::cursor::write_sized;
use super::{Cursor, Fault, Format, Pair, Parse, Parsed, Value, typed};

/// Hadoop stops reading at `mark`. That is accepted only where nothing would be lost by it.
fn is_end_mark(input: &Cursor<'_>, mark: &[u8]) -> Result<bool, Fault> {
    match input.rest == mark {
        true if !input.is_last => Err(Fault::Incomplete),
        is_mark => Ok(is_mark),
    }
}

/// A key and a value, each after its length.
pub struct RawBytes;

impl Parse for RawBytes {
    fn next<'a>(&'a mut self, input: &mut Cursor<'a>) -> Result<Parsed<'a>, Fault> {
        if is_end_mark(input, &(-1_i32).to_be_bytes())? {
            return Ok(Parsed::Done);
        }
        let (key, value) = (input.sized()?, input.sized()?);
        Ok(Parsed::Pair(Pair::new(
            Value::Bytes(key),
            Value::Bytes(value),
        )))
    }
}

impl Format for RawBytes {
    fn write(&mut self, pair: Pair<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        for side in [pair.key, pair.value] {
            write_sized(out, |out| match side {
                Value::Bytes(bytes) | Value::Typed(bytes) => out.extend_from_slice(bytes),
                other => other.write_stored(out),
            });
        }
        Ok(())
    }
}

/// A key object and a value object.
pub struct TypedBytes;

impl Parse for TypedBytes {
    fn next<'a>(&'a mut self, input: &mut Cursor<'a>) -> Result<Parsed<'a>, Fault> {
        if is_end_mark(input, &[typed::LIST_END])? {
            return Ok(Parsed::Done);
        }
        let (key, value) = (typed::take(input)?, typed::take(input)?);
        Ok(Parsed::Pair(Pair::new(
            Value::Typed(key),
            Value::Typed(value),
        )))
    }
}

impl Format for TypedBytes {
    fn write(&mut self, pair: Pair<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        typed::write(pair.key, out);
        typed::write(pair.value, out);
        Ok(())
    }
}
