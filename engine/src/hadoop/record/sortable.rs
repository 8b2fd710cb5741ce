//! Keys as bytes that compare, and hash, as Hadoop's classes do.
//!
//! Text and bytes are themselves. Anything else is eight bytes that keep its order, and then Java's
//! hash of it in four.

use super::{Class, Value};

const SIGN: u64 = 1 << 63;

/// Maps the bits of floats to integers of the same order, and back.
fn float_rank(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl<'a> Value<'a> {
    /// `scratch` holds the result where it has to be made.
    #[inline]
    pub fn sortable(self, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let (rank, hash) = match self {
            Self::Text(bytes) | Self::Bytes(bytes) | Self::Typed(bytes) => return bytes,
            Self::Null => (0, 0),
            Self::Boolean(truth) => (truth.into(), (!truth).into()),
            Self::Byte(number) => (number.into(), number.into()),
            Self::Int(number) | Self::VInt(number) => (number.into(), number),
            Self::Long(number) | Self::VLong(number) => (number, number as i32),
            Self::Float(number) => (
                float_rank(f64::from(number).to_bits() as i64),
                number.to_bits() as i32,
            ),
            Self::Double(number) => (float_rank(number.to_bits() as i64), number.to_bits() as i32),
        };
        scratch.clear();
        scratch.extend((rank as u64 ^ SIGN).to_be_bytes());
        scratch.extend(hash.to_be_bytes());
        scratch
    }

    /// The inverse of [`Value::sortable`].
    #[inline]
    pub fn from_sortable(class: Class, bytes: &'a [u8]) -> Self {
        let rank =
            || (u64::from_be_bytes(bytes.first_chunk().copied().unwrap_or_default()) ^ SIGN) as i64;
        let float = || f64::from_bits(float_rank(rank()) as u64);
        match class {
            Class::Text => Self::Text(bytes),
            Class::Bytes => Self::Bytes(bytes),
            Class::Typed => Self::Typed(bytes),
            Class::Null => Self::Null,
            Class::Boolean => Self::Boolean(rank() != 0),
            Class::Byte => Self::Byte(rank() as i8),
            Class::Int => Self::Int(rank() as i32),
            Class::VInt => Self::VInt(rank() as i32),
            Class::Long => Self::Long(rank()),
            Class::VLong => Self::VLong(rank()),
            Class::Float => Self::Float(float() as f32),
            Class::Double => Self::Double(float()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_order_and_come_back() {
        let doubles =
            [f64::NEG_INFINITY, -2.5, -1e-300, 0.0, 0.1, 7.0, f64::MAX].map(Value::Double);
        let floats = [-3.5, -0.1, 0.1, 1e30].map(Value::Float);
        let longs = [i64::MIN, -1, 0, 1, 1 << 40].map(Value::Long);
        for values in [&doubles[..], &floats, &longs] {
            let keys: Vec<_> = values
                .iter()
                .map(|value| value.sortable(&mut Vec::new()).to_vec())
                .collect();
            assert!(keys.is_sorted_by(|a, b| a < b));
            for (value, key) in values.iter().zip(&keys) {
                assert_eq!(Value::from_sortable(value.class(), key), *value);
            }
        }
    }
}
