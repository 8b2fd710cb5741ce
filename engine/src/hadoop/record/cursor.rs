//! Reading from bytes that may not all have arrived, and the primitives of Java's `DataInput`.

use super::RECORD_BYTES_LIMIT;

/// Why nothing could be parsed.
#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    /// More bytes are needed.
    Incomplete,
    /// No more bytes can help.
    Invalid(String),
}

impl Fault {
    pub fn invalid<T>(cause: impl Into<String>) -> Result<T, Self> {
        Err(Self::Invalid(cause.into()))
    }

    /// The same fault, in bytes that are known to be all there is.
    pub fn within(self, what: &str) -> Self {
        match self {
            Self::Incomplete => Self::Invalid(format!("{what} is shorter than its content")),
            invalid => invalid,
        }
    }
}

/// The unparsed part of a stream.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    /// Where `rest` starts in the stream.
    pub offset: u64,
    /// Whether the stream ends with `rest`.
    pub is_last: bool,
}

impl<'a> Cursor<'a> {
    /// At the start of a stream that is just `bytes`.
    pub fn whole(bytes: &'a [u8]) -> Self {
        Self {
            rest: bytes,
            offset: 0,
            is_last: true,
        }
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Fault> {
        let (taken, rest) = self
            .rest
            .split_at_checked(length)
            .ok_or(Fault::Incomplete)?;
        self.rest = rest;
        self.offset += length as u64;
        Ok(taken)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        Ok(self.take(N)?.try_into().expect("N bytes were taken"))
    }

    pub fn byte(&mut self) -> Result<u8, Fault> {
        Ok(self.take(1)?[0])
    }

    pub fn int(&mut self) -> Result<i32, Fault> {
        self.array().map(i32::from_be_bytes)
    }

    /// Hadoop's variable-length integer.
    pub fn vint(&mut self) -> Result<i64, Fault> {
        let (byte_count, sign) = match self.byte()? as i8 {
            first @ -112.. => return Ok(first.into()),
            first @ -120.. => (-112 - first, 0),
            first => (-120 - first, -1),
        };
        let bytes = self.take(byte_count as usize)?.iter();
        Ok(bytes.fold(0, |number, &byte| number << 8 | i64::from(byte)) ^ sign)
    }

    /// A length or a count, in four bytes.
    pub fn length(&mut self) -> Result<usize, Fault> {
        checked_length(self.int()?.into())
    }

    /// A length or a count, as a [`Cursor::vint`].
    pub fn vint_length(&mut self) -> Result<usize, Fault> {
        checked_length(self.vint()?)
    }

    /// Bytes after their [`Cursor::length`].
    pub fn sized(&mut self) -> Result<&'a [u8], Fault> {
        let length = self.length()?;
        self.take(length)
    }

    /// Bytes after their [`Cursor::vint_length`].
    pub fn string(&mut self) -> Result<&'a [u8], Fault> {
        let length = self.vint_length()?;
        self.take(length)
    }
}

fn checked_length(length: i64) -> Result<usize, Fault> {
    match usize::try_from(length) {
        Ok(length) if length < RECORD_BYTES_LIMIT => Ok(length),
        _ => Fault::invalid(format!(
            "{length} is no length between 0 and {} MiB",
            RECORD_BYTES_LIMIT >> 20
        )),
    }
}

/// How many bytes [`write_vint`] writes.
#[inline]
pub fn vint_bytes(number: i64) -> usize {
    match number {
        -112..=127 => 1,
        _ => 9 - (number ^ (number >> 63)).leading_zeros() as usize / 8,
    }
}

/// The inverse of [`Cursor::vint`].
pub fn write_vint(number: i64, out: &mut Vec<u8>) {
    let byte_count = vint_bytes(number) - 1;
    if byte_count == 0 {
        return out.push(number as u8);
    }
    let (base, magnitude) = if number < 0 {
        (0x88, !number)
    } else {
        (0x90, number)
    };
    out.push(base - byte_count as u8);
    out.extend(&magnitude.to_be_bytes()[8 - byte_count..]);
}

/// The inverse of [`Cursor::string`].
pub fn write_string(bytes: &[u8], out: &mut Vec<u8>) {
    write_vint(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

/// The inverse of [`Cursor::sized`], for whatever `write` appends.
pub fn write_sized(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend([0; 4]);
    let start = out.len();
    write(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vints_are_laid_out_as_hadoop_does() {
        let cases: [(i64, &[u8]); 8] = [
            (127, b"\x7F"),
            (-112, b"\x90"),
            (128, b"\x8F\x80"),
            (991, b"\x8E\x03\xDF"),
            (-113, b"\x87\x70"),
            (-257, b"\x86\x01\x00"),
            (i64::MAX, b"\x88\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF"),
            (i64::MIN, b"\x80\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF"),
        ];
        for (number, bytes) in cases {
            let mut written = Vec::new();
            write_vint(number, &mut written);
            assert_eq!(written, bytes);
            assert_eq!(Cursor::whole(bytes).vint(), Ok(number));
        }
    }

    #[test]
    fn text_is_never_taken_for_a_length() {
        for bytes in [b"    ", b"word", b"\xFF\xFF\xFF\xFE"] {
            assert!(matches!(
                Cursor::whole(bytes).sized(),
                Err(Fault::Invalid(_))
            ));
        }
    }
}
