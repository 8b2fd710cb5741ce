//! Which partition a record goes to. The hashes are Hadoop's, bit for bit.

use std::borrow::Cow;

use super::fields::KeyFields;

/// The most partitions that a job can have.
pub const PARTITIONS_MAX: usize = 100_000;

/// Chooses a partition from a record's subject (see [`Records`](super::Records)).
#[derive(Clone, Debug)]
pub enum Partitioner {
    /// Hadoop's `HashPartitioner`, on the whole subject.
    Hash,
    /// The same hash, on what the order compares, so that records that tie stay together. For one
    /// plain key of sort(1)'s, that is the key's own bytes.
    SortKey,
    /// Hadoop's `KeyFieldBasedPartitioner`. The flags `n` and `r` make no difference. Keys of
    /// sort(1)'s kind are hashed as raw bytes, where Hadoop's are first decoded as UTF-8.
    Fields(KeyFields),
    /// Hadoop's `KeyFieldBasedPartitioner` with no options: Java's hash of the subject as text.
    Utf16Hash,
    /// Hadoop's `HashPartitioner` on a big-endian integer: the subject's last four bytes. Its sign
    /// bit makes no difference, so it may be flipped to make the bytes sort.
    Integer,
    /// Hadoop's `TotalOrderPartitioner`: how many of these are at most the subject, as bytes.
    /// They must ascend strictly, and be one fewer than the partitions.
    CutPoints(Vec<Vec<u8>>),
}

impl Partitioner {
    /// The partition, of `count`, for `subject`, whose normalised key is `key`.
    #[inline]
    pub(crate) fn partition(&self, subject: &[u8], key: &[u8], count: u32) -> u32 {
        let hash = match self {
            _ if count == 1 => return 0,
            Self::Hash => hash_bytes(1, subject),
            Self::SortKey => hash_bytes(1, key),
            Self::Fields(fields) => {
                let decoded = fields.is_hadoop().then(|| java_text(subject));
                let text = decoded.as_ref().map_or(subject, |text| text.as_bytes());
                let ranges = fields
                    .specs
                    .iter()
                    .filter_map(|spec| fields.range(spec, text.into()));
                ranges.fold(0, |hash, range| hash_bytes(hash, &text[range]))
            }
            Self::Utf16Hash => java_text(subject)
                .encode_utf16()
                .map(u32::from)
                .fold(0, mix),
            Self::Integer => subject
                .iter()
                .fold(0, |low, byte| low << 8 | u32::from(*byte)),
            Self::CutPoints(cuts) => return cuts.partition_point(|cut| **cut <= *subject) as u32,
        };
        (hash & 0x7FFF_FFFF) % count
    }
}

fn mix(hash: u32, value: u32) -> u32 {
    hash.wrapping_mul(31).wrapping_add(value)
}

/// Java's bytes are signed. Eight are mixed apart from the running hash, which shortens the chain
/// of multiplications that each wait for the last.
fn hash_bytes(seed: u32, bytes: &[u8]) -> u32 {
    let serial = |seed, bytes: &[u8]| bytes.iter().map(|byte| *byte as i8 as u32).fold(seed, mix);
    let (groups, rest) = bytes.as_chunks::<8>();
    let mix_group = |hash: u32, group: &[u8; 8]| {
        hash.wrapping_mul(31_u32.wrapping_pow(8))
            .wrapping_add(serial(0, group))
    };
    serial(groups.iter().fold(seed, mix_group), rest)
}

/// `bytes` as Java decodes UTF-8. It differs from Rust in giving one U+FFFD for a whole surrogate.
fn java_text(mut bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text.push_str(chunk.valid());
        bytes = &bytes[chunk.valid().len()..];
        let invalid_bytes = match bytes {
            [] => break,
            [0xED, 0xA0..=0xBF, 0x80..=0xBF, ..] => 3,
            [0xED, 0xA0..=0xBF, ..] => 2,
            _ => chunk.invalid().len(),
        };
        text.push(char::REPLACEMENT_CHARACTER);
        bytes = &bytes[invalid_bytes..];
    }
    text.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_those_recorded_from_hadoop() {
        let first_field = KeyFields::hadoop("-k1,1", b"\t").unwrap().unwrap();
        let partitioners = [
            Partitioner::Hash,
            Partitioner::Fields(first_field),
            Partitioner::Utf16Hash,
        ];
        for (key, hashes) in [
            ("", [1, 0, 0]),
            ("hello", [0x079D_F171, 0x05E9_18D2, 0x05E9_18D2]),
            ("é", [0xFFFF_FC07_u32, 0xFFFF_F846, 0xE9]),
            ("小王", [0x0238_4021, 0xCD52_04E0, 0x000B_995C]),
        ] {
            let found = partitioners
                .each_ref()
                .map(|it| it.partition(key.as_bytes(), b"", 1 << 31));
            assert_eq!(found, hashes.map(|hash| hash & 0x7FFF_FFFF), "{key}");
        }
        // Java's "polygenelubricants".hashCode() is the least integer.
        assert_eq!(hash_bytes(0, b"polygenelubricants"), 1 << 31);
    }

    #[test]
    fn malformed_text_is_decoded_as_by_java() {
        assert_eq!(
            java_text(b"a\xED\xA0\x80b\xED\xB0c\xE4\xB8\xFF"),
            "a\u{FFFD}b\u{FFFD}c\u{FFFD}\u{FFFD}"
        );
    }

    #[test]
    fn cut_points_start_their_partitions() {
        let cuts = Partitioner::CutPoints(vec![b"b".to_vec(), b"d".to_vec()]);
        let found = ["a", "b", "c", "d", "e"].map(|key| cuts.partition(key.as_bytes(), b"", 3));
        assert_eq!(found, [0, 1, 1, 2, 2]);
    }
}
