//! The options that commands share.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args};
use pipemill_codecs::{Codec, Encoding};
use pipemill_engine::{ReaderKind, Resources};

use crate::console::{Console, Verbosity};
use crate::report::ReportFile;
use crate::session::Session;
use crate::units::parse_size;

#[derive(Args)]
#[command(next_help_heading = "Resources and messages")]
pub struct SharedOptions {
    /// How many programs and blocks to work on at once [default: the CPUs allowed]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,

    /// pipemill's own memory, not its children's; at least 32M [default: a third of RAM or of the cgroup's limit]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,

    /// Where data waits that outgrows memory [default: $TMPDIR, or /var/tmp]
    #[arg(long, value_name = "DIR")]
    tmp_dir: Option<PathBuf>,

    /// How files are read: auto, uring or pread; only auto falls back
    #[arg(long, value_name = "READER", default_value = "auto")]
    reader: ReaderKind,

    /// Print errors only
    #[arg(short, long)]
    quiet: bool,

    /// Say more about what was done, and where the time went
    #[arg(short, long, action = ArgAction::Count)]
    verbose: u8,

    /// Write where the time went, as a page with charts or as data
    #[arg(long, value_name = "FILE.html|FILE.json", value_parser = PathBufValueParser::new().try_map(ReportFile::new))]
    pub report: Option<ReportFile>,
}

impl SharedOptions {
    pub fn resources(&self) -> Resources {
        Resources {
            jobs: self.jobs,
            memory_bytes: self.memory,
            tmp_dir: self.tmp_dir.clone(),
            reader: self.reader,
        }
    }

    pub fn session(&self) -> Session {
        Session {
            console: self.console(),
            report: self.report.clone(),
            logs_percentages: false,
        }
    }

    pub fn console(&self) -> Console {
        Console::new(match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, 0) => Verbosity::Normal,
            _ => Verbosity::Verbose,
        })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Compression")]
pub struct CodecOptions {
    /// The format to write
    #[arg(long, value_name = "CODEC", value_parser = codec_parser())]
    pub codec: Option<Codec>,

    /// The codec's own level, such as 1 to 9 for bzip2 or 1 to 19 for zstd
    #[arg(long, value_name = "N")]
    pub level: Option<u32>,

    /// Write one stream, for readers that stop after the first
    #[arg(long)]
    single_stream: bool,
}

impl CodecOptions {
    /// What to write in `codec`.
    pub fn encoding(&self, codec: Codec) -> Encoding {
        Encoding {
            codec,
            level: self.level.unwrap_or(codec.default_level()),
            single_stream: self.single_stream,
        }
    }
}

fn codec_parser() -> impl TypedValueParser<Value = Codec> {
    let by_name = |name: String| Codec::ALL.into_iter().find(|codec| codec.name() == name);
    PossibleValuesParser::new(Codec::ALL.map(Codec::name))
        .try_map(move |name| by_name(name).ok_or("unknown codec"))
}
