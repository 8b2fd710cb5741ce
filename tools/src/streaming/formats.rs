//! Reads the options and properties that say what the input and the output are like.

use pipemill_codecs::{Codec, Encoding};
use pipemill_engine::Result;
use pipemill_engine::hadoop::{
    Classes, InputFormat, LineRules, OutputFormat, SequenceOutput, SplitSizes, Subfolders,
    XmlMarkers,
};

use super::arguments::Arguments;
use super::classes::{
    CODECS, INPUT_FORMATS, InputClass, OUTPUT_FORMATS, OutputClass, RECORD_READERS,
};
use super::options::Opt;
use super::properties::Properties;
use super::{catalog, invalid};

/// Hadoop's names for zlib's levels, from 0 on.
const ZLIB_LEVELS: [&str; 10] = [
    "NO_COMPRESSION",
    "BEST_SPEED",
    "TWO",
    "THREE",
    "FOUR",
    "FIVE",
    "SIX",
    "SEVEN",
    "EIGHT",
    "BEST_COMPRESSION",
];

fn input_class(arguments: &Arguments) -> Result<InputClass> {
    let has_reader = arguments.has(Opt::InputReader);
    let class = match arguments.first(Opt::InputFormat) {
        None if has_reader => InputClass::Stream,
        None | Some(b"TextInputFormat") => InputClass::Text,
        Some(b"KeyValueTextInputFormat") => InputClass::KeyValue,
        Some(b"SequenceFileInputFormat") => InputClass::Sequence,
        Some(b"SequenceFileAsTextInputFormat") => InputClass::SequenceAsText,
        Some(name) => INPUT_FORMATS.find(name)?.1,
    };
    let yields_to_reader = matches!(class, InputClass::KeyValue | InputClass::Sequence);
    Ok(if has_reader && yields_to_reader {
        InputClass::Stream
    } else {
        class
    })
}

pub fn input_format(arguments: &Arguments, properties: &Properties) -> Result<InputFormat> {
    // Hadoop's default, which some scripts spell out, is no limit.
    let line_max = properties
        .positive(&catalog::LINE_MAX)?
        .filter(|bytes| *bytes < i32::MAX as u64);
    let lines = LineRules {
        delimiter: None,
        skipped_from_bytes: line_max.map(|bytes| bytes as usize),
    };
    let delimited = LineRules {
        delimiter: properties.given(&catalog::DELIMITER).map(<[u8]>::to_vec),
        ..lines
    };
    let reader = properties
        .given(&catalog::READER_CLASS)
        .map(|name| RECORD_READERS.find(name))
        .transpose()?;
    Ok(match input_class(arguments)? {
        InputClass::Text => InputFormat::Text(delimited),
        InputClass::CombineText => InputFormat::CombineText(delimited),
        InputClass::Auto => InputFormat::Auto(delimited),
        InputClass::NLine => InputFormat::NLine(
            lines,
            properties
                .positive(&catalog::LINES_PER_MAP)?
                .unwrap_or(u64::MAX),
        ),
        InputClass::Sequence => InputFormat::Sequence { as_text: false },
        InputClass::SequenceAsText => InputFormat::Sequence { as_text: true },
        InputClass::Stream if reader.is_some() => {
            let Some((begin, end)) = properties
                .given(&catalog::XML_BEGIN)
                .zip(properties.given(&catalog::XML_END))
            else {
                return invalid("the XML reader needs both begin= and end=");
            };
            InputFormat::Xml(XmlMarkers::new(
                begin,
                end,
                properties.flag(&catalog::XML_PATTERNS),
            )?)
        }
        InputClass::KeyValue | InputClass::Stream => {
            let separator = properties.bytes(&catalog::KEY_VALUE_SEPARATOR);
            let first = str::from_utf8(separator)
                .ok()
                .and_then(|text| text.encode_utf16().next());
            InputFormat::KeyValue(lines, first.map_or(separator[0], |unit| unit as u8))
        }
    })
}

pub fn subfolders(properties: &Properties, format: &InputFormat) -> Subfolders {
    match format {
        _ if properties.flag(&catalog::RECURSIVE) => Subfolders::Entered,
        InputFormat::Sequence { .. } => Subfolders::MapFiles,
        _ if properties.flag(&catalog::IGNORE_SUBFOLDERS) => Subfolders::Ignored,
        _ => Subfolders::Refused,
    }
}

pub fn split_sizes(properties: &Properties) -> Result<SplitSizes> {
    Ok(SplitSizes {
        block_bytes: properties.positive(&catalog::BLOCK_SIZE)?.unwrap_or(1),
        min_bytes: properties.positive(&catalog::SPLIT_MIN)?.unwrap_or(1),
        max_bytes: properties.positive(&catalog::SPLIT_MAX)?,
        map_count: properties.positive(&catalog::MAPS)?.unwrap_or(1),
    })
}

/// `classes` gives those of the job's output, which only a SequenceFile needs.
pub fn output_format(
    arguments: &Arguments,
    properties: &Properties,
    classes: impl FnOnce() -> Result<Classes>,
) -> Result<(OutputFormat, Option<Encoding>)> {
    let class = arguments
        .first(Opt::OutputFormat)
        .map(|name| OUTPUT_FORMATS.find(name))
        .transpose()?;
    let codec = || {
        let find = || CODECS.find(properties.bytes(&catalog::CODEC));
        properties.flag(&catalog::COMPRESS).then(find).transpose()
    };
    let (format, codec) = match class.map_or(OutputClass::Text, |class| class.1) {
        OutputClass::Null => (OutputFormat::Null, None),
        OutputClass::Text => (
            OutputFormat::Text {
                separator: properties.bytes(&catalog::OUTPUT_SEPARATOR).to_vec(),
            },
            codec()?,
        ),
        OutputClass::Sequence => {
            let (codec, block_bytes) =
                match (codec()?, properties.bytes(&catalog::COMPRESSION_TYPE)) {
                    (None, _) | (_, b"NONE") => (None, None),
                    (codec, b"RECORD") => (codec, None),
                    (codec, b"BLOCK") => (
                        codec,
                        Some(properties.positive(&catalog::SEQUENCE_BLOCK)?.unwrap_or(1) as usize),
                    ),
                    _ => {
                        return invalid(format!(
                            "{} must be NONE, RECORD or BLOCK",
                            catalog::COMPRESSION_TYPE.name
                        ));
                    }
                };
            let codec_class = codec.map_or("", |codec| codec.0);
            (
                OutputFormat::Sequence(SequenceOutput {
                    classes: classes()?,
                    codec_class,
                    block_bytes,
                }),
                codec,
            )
        }
    };
    Ok((
        format,
        codec
            .map(|(_, codec)| encoding(properties, codec))
            .transpose()?,
    ))
}

fn encoding(properties: &Properties, codec: Codec) -> Result<Encoding> {
    let level = match codec {
        Codec::Bzip2 => properties.integer(&catalog::BZIP2_LEVEL)?,
        Codec::Zstd => properties.integer(&catalog::ZSTD_LEVEL)?,
        Codec::Gzip | Codec::Deflate => {
            let level = properties.parsed(&catalog::ZLIB_LEVEL, |name| match name {
                "DEFAULT_COMPRESSION" => Ok(codec.default_level() as usize),
                _ => ZLIB_LEVELS
                    .iter()
                    .position(|level| *level == name)
                    .ok_or("expected a name such as BEST_SPEED"),
            })?;
            level.unwrap_or_default() as i64
        }
        _ => codec.default_level().into(),
    };
    let (lowest, highest) = codec.levels().into_inner();
    Ok(Encoding {
        codec,
        level: level.clamp(lowest.into(), highest.into()) as u32,
        single_stream: properties.flag(&catalog::SINGLE_STREAM),
    })
}
