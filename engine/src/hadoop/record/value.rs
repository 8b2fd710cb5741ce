//! The Writable classes that a streaming job can meet.

use std::fmt;

use super::cursor::{Cursor, Fault, vint_bytes, write_sized, write_string, write_vint};
use super::typed;
use crate::aggregate::format_double;

/// The Java class of a key or a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `Text`.
    Text,
    /// `BytesWritable`.
    Bytes,
    /// `TypedBytesWritable`.
    Typed,
    /// `NullWritable`.
    Null,
    /// `BooleanWritable`.
    Boolean,
    /// `ByteWritable`.
    Byte,
    /// `IntWritable`.
    Int,
    /// `LongWritable`.
    Long,
    /// `VIntWritable`.
    VInt,
    /// `VLongWritable`.
    VLong,
    /// `FloatWritable`.
    Float,
    /// `DoubleWritable`.
    Double,
}

impl Class {
    /// Every class with its full Java name, in the order of declaration.
    pub const NAMED: [(&str, Self); 12] = [
        ("org.apache.hadoop.io.Text", Self::Text),
        ("org.apache.hadoop.io.BytesWritable", Self::Bytes),
        (
            "org.apache.hadoop.typedbytes.TypedBytesWritable",
            Self::Typed,
        ),
        ("org.apache.hadoop.io.NullWritable", Self::Null),
        ("org.apache.hadoop.io.BooleanWritable", Self::Boolean),
        ("org.apache.hadoop.io.ByteWritable", Self::Byte),
        ("org.apache.hadoop.io.IntWritable", Self::Int),
        ("org.apache.hadoop.io.LongWritable", Self::Long),
        ("org.apache.hadoop.io.VIntWritable", Self::VInt),
        ("org.apache.hadoop.io.VLongWritable", Self::VLong),
        ("org.apache.hadoop.io.FloatWritable", Self::Float),
        ("org.apache.hadoop.io.DoubleWritable", Self::Double),
    ];

    /// Whether its values are bytes, which sort and hash as they are.
    pub(crate) fn is_bytes(self) -> bool {
        matches!(self, Self::Text | Self::Bytes | Self::Typed)
    }

    pub(crate) fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

impl fmt::Display for Class {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// The classes of a stream's keys and values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Classes {
    /// Of the keys.
    pub key: Class,
    /// Of the values.
    pub value: Class,
}

impl Classes {
    /// What a program prints, unless told otherwise.
    pub const TEXT: Self = Self {
        key: Class::Text,
        value: Class::Text,
    };

    /// Fails as Hadoop does on a record of other classes, naming the properties that `prefix` starts.
    pub(crate) fn check(self, pair: &super::Pair<'_>, prefix: &str) -> std::io::Result<()> {
        let (side, expected, found) = match (pair.key.class(), pair.value.class()) {
            (key, _) if key != self.key => ("key", self.key, key),
            (_, value) if value != self.value => ("value", self.value, value),
            _ => return Ok(()),
        };
        Err(std::io::Error::other(format!(
            "a record's {side} is {found} where the job expects {expected}; \
             say so with -D {prefix}.{side}.class={found}"
        )))
    }
}

/// A key or a value. Text is any bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// One whole typedbytes object, which has been checked.
    Typed(&'a [u8]),
    Null,
    Boolean(bool),
    Byte(i8),
    Int(i32),
    Long(i64),
    VInt(i32),
    VLong(i64),
    Float(f32),
    Double(f64),
}

impl<'a> Value<'a> {
    pub fn class(self) -> Class {
        match self {
            Self::Text(_) => Class::Text,
            Self::Bytes(_) => Class::Bytes,
            Self::Typed(_) => Class::Typed,
            Self::Null => Class::Null,
            Self::Boolean(_) => Class::Boolean,
            Self::Byte(_) => Class::Byte,
            Self::Int(_) => Class::Int,
            Self::Long(_) => Class::Long,
            Self::VInt(_) => Class::VInt,
            Self::VLong(_) => Class::VLong,
            Self::Float(_) => Class::Float,
            Self::Double(_) => Class::Double,
        }
    }

    /// The value that Hadoop serialises as exactly `bytes`.
    pub fn from_stored(class: Class, bytes: &'a [u8]) -> Result<Self, Fault> {
        let mut input = Cursor::whole(bytes);
        let value = Self::read(class, &mut input).map_err(|fault| fault.within(class.name()))?;
        match input.rest {
            [] => Ok(value),
            _ => Fault::invalid(format!("{class} is longer than its content")),
        }
    }

    fn read(class: Class, input: &mut Cursor<'a>) -> Result<Self, Fault> {
        Ok(match class {
            Class::Text => Self::Text(input.string()?),
            Class::Bytes => Self::Bytes(input.sized()?),
            Class::Typed => Self::Typed(typed::take(&mut Cursor::whole(input.sized()?))?),
            Class::Null => Self::Null,
            Class::Boolean => Self::Boolean(input.byte()? != 0),
            Class::Byte => Self::Byte(input.byte()? as i8),
            Class::Int => Self::Int(input.int()?),
            Class::Long => Self::Long(i64::from_be_bytes(input.array()?)),
            Class::VInt => Self::VInt(input.vint()? as i32),
            Class::VLong => Self::VLong(input.vint()?),
            Class::Float => Self::Float(f32::from_be_bytes(input.array()?)),
            Class::Double => Self::Double(f64::from_be_bytes(input.array()?)),
        })
    }

    /// How many bytes [`Value::write_stored`] writes.
    #[inline]
    pub fn stored_bytes(self) -> usize {
        match self {
            Self::Text(bytes) => vint_bytes(bytes.len() as i64) + bytes.len(),
            Self::Bytes(bytes) | Self::Typed(bytes) => 4 + bytes.len(),
            Self::Null => 0,
            Self::Boolean(_) | Self::Byte(_) => 1,
            Self::Int(_) | Self::Float(_) => 4,
            Self::Long(_) | Self::Double(_) => 8,
            Self::VInt(number) => vint_bytes(number.into()),
            Self::VLong(number) => vint_bytes(number),
        }
    }

    /// As Hadoop serialises it.
    pub fn write_stored(self, out: &mut Vec<u8>) {
        match self {
            Self::Text(bytes) => write_string(bytes, out),
            Self::Bytes(bytes) | Self::Typed(bytes) => write_sized(out, |out| out.extend(bytes)),
            Self::Null => {}
            Self::Boolean(truth) => out.push(truth.into()),
            Self::Byte(number) => out.push(number as u8),
            Self::Int(number) => out.extend(number.to_be_bytes()),
            Self::Long(number) => out.extend(number.to_be_bytes()),
            Self::VInt(number) => write_vint(number.into(), out),
            Self::VLong(number) => write_vint(number, out),
            Self::Float(number) => out.extend(number.to_be_bytes()),
            Self::Double(number) => out.extend(number.to_be_bytes()),
        }
    }

    /// As Java's `toString` shows it.
    #[inline]
    pub fn write_shown(self, out: &mut Vec<u8>) {
        match self {
            Self::Text(bytes) => out.extend_from_slice(bytes),
            other => other.write_converted(out),
        }
    }

    fn write_converted(self, out: &mut Vec<u8>) {
        let mut integer = |number: i64| out.extend(itoa::Buffer::new().format(number).bytes());
        match self {
            Self::Byte(number) => integer(number.into()),
            Self::Int(number) | Self::VInt(number) => integer(number.into()),
            Self::Long(number) | Self::VLong(number) => integer(number),
            Self::Text(bytes) => out.extend_from_slice(bytes),
            Self::Bytes(bytes) => write_hex(bytes, b" ", out),
            Self::Typed(object) => typed::show(object, out),
            Self::Null => out.extend(b"(null)"),
            Self::Boolean(true) => out.extend(b"true"),
            Self::Boolean(false) => out.extend(b"false"),
            Self::Float(number) => out.extend(format_double(number).bytes()),
            Self::Double(number) => out.extend(format_double(number).bytes()),
        }
    }

    /// As a program in text mode reads it: bytes are neither decoded nor escaped.
    #[inline]
    pub fn write_piped(self, out: &mut Vec<u8>) {
        match self {
            Self::Text(bytes) | Self::Bytes(bytes) | Self::Typed(bytes) => {
                out.extend_from_slice(bytes)
            }
            other => other.write_converted(out),
        }
    }
}

pub fn write_hex(bytes: &[u8], gap: &[u8], out: &mut Vec<u8>) {
    for (index, byte) in bytes.iter().enumerate() {
        if index > 0 {
            out.extend(gap);
        }
        out.extend([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
    }
}
