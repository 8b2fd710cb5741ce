//! Hadoop's SequenceFile, version 6.
//!
//! A header names the classes and the codec, and ends with 16 bytes that recur in every sync mark.
//! Records follow one by one, with their values compressed or not, or else in compressed blocks.
//! There is no trailer, so a file cut between two records cannot be told from a whole one.

mod read;
mod write;

use pipemill_codecs::Codec;

pub use read::SequenceParser;
pub use write::SequenceWriter;

use super::record::cursor::write_string;
use super::record::value::Classes;
use super::record::{Class, Cursor, Fault};

pub const MAGIC: &[u8] = b"SEQ";
const VERSION: u8 = 6;

/// Where a record's length is expected, this starts a sync mark.
const SYNC_ESCAPE: [u8; 4] = [0xFF; 4];

/// Hadoop writes marks this far apart, and makes no shorter splits.
pub const SYNC_INTERVAL_BYTES: u64 = 102_400;

/// Hadoop's codec classes.
pub const CODEC_CLASSES: [(&str, Codec); 7] = [
    ("org.apache.hadoop.io.compress.DefaultCodec", Codec::Deflate),
    ("org.apache.hadoop.io.compress.DeflateCodec", Codec::Deflate),
    ("org.apache.hadoop.io.compress.GzipCodec", Codec::Gzip),
    ("org.apache.hadoop.io.compress.BZip2Codec", Codec::Bzip2),
    ("org.apache.hadoop.io.compress.ZStandardCodec", Codec::Zstd),
    (
        "org.apache.hadoop.io.compress.SnappyCodec",
        Codec::HadoopSnappy,
    ),
    ("org.apache.hadoop.io.compress.Lz4Codec", Codec::HadoopLz4),
];

#[derive(Clone, Debug)]
pub struct Header {
    pub classes: Classes,
    codec: Option<Codec>,
    has_blocks: bool,
    sync: [u8; 16],
}

impl Header {
    pub fn read(input: &mut Cursor<'_>) -> Result<Self, Fault> {
        if input.take(MAGIC.len()) != Ok(MAGIC) {
            return Fault::invalid("not a SequenceFile");
        }
        let version = input.byte()?;
        if version != VERSION {
            return Fault::invalid(format!(
                "SequenceFile version {version} is not supported, only {VERSION}"
            ));
        }
        let key = known(&Class::NAMED, input.string()?)?;
        let value = known(&Class::NAMED, input.string()?)?;
        let [is_compressed, has_blocks] = input.array()?.map(|flag| flag != 0);
        let codec = is_compressed
            .then(|| known(&CODEC_CLASSES, input.string()?))
            .transpose()?;
        for _metadata in 0..2 * input.length()? {
            input.string()?;
        }
        Ok(Self {
            classes: Classes { key, value },
            codec,
            has_blocks,
            sync: input.array()?,
        })
    }

    fn write(&self, codec_class: &str, out: &mut Vec<u8>) {
        out.extend(MAGIC);
        out.push(VERSION);
        write_string(self.classes.key.name().as_bytes(), out);
        write_string(self.classes.value.name().as_bytes(), out);
        out.extend([self.codec.is_some(), self.has_blocks].map(u8::from));
        if self.codec.is_some() {
            write_string(codec_class.as_bytes(), out);
        }
        out.extend(0i32.to_be_bytes());
        out.extend(self.sync);
    }

    fn mark(&self) -> Vec<u8> {
        [&SYNC_ESCAPE[..], &self.sync].concat()
    }
}

fn known<T: Copy>(classes: &[(&str, T)], name: &[u8]) -> Result<T, Fault> {
    match classes.iter().find(|class| class.0.as_bytes() == name) {
        Some(class) => Ok(class.1),
        None => Fault::invalid(format!(
            "it needs the Java class {}, which has no built-in equivalent",
            name[..name.len().min(200)].escape_ascii()
        )),
    }
}
