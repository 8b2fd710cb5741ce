//! The options of `compress`. As in bzip2, one set serves every direction.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, Args};
use pipemill_codecs::{Codec, Encoding};

use super::Action;
use super::levels::LevelFlags;
use crate::cluster::ClusterOptions;
use crate::options::{CodecOptions, SharedOptions};
use crate::units::parse_duration;

pub fn examples(action: Action) -> &'static str {
    match action {
        Action::Compress => {
            "\
Examples:
  pipemill compress app.log                             writes app.log.bz2, and keeps app.log
  pipemill compress -r --rm --older-than 1d /var/log/app
  pipemill compress -r --recompress --codec zstd --output-dir /backup logs
  tar -I 'pipemill compress' -cf logs.tar.bz2 logs"
        }
        Action::Decompress => {
            "\
Examples:
  pipemill decompress app.log.bz2                       writes app.log, and keeps app.log.bz2
  pipemill decompress -r --output-dir restored /backup
  pipemill decompress --salvage damaged.bz2"
        }
        Action::Cat => {
            "\
Examples:
  pipemill cat app.log.2.gz app.log.1.bz2 app.log | less
  pipemill cat --include 'access*' /var/log/app | grep ' 500 '"
        }
        Action::Test => {
            "\
Examples:
  pipemill test app.log.bz2                             exits with 2 if it is damaged
  pipemill test -r /backup"
        }
    }
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct ArchiveOptions {
    /// Files, and with -r folders [default: standard input, to standard output]
    pub files: Vec<PathBuf>,

    /// Compress
    #[arg(short = 'z', long, overrides_with_all = ["decompress", "test"], hide = true)]
    compress: bool,

    /// Decompress instead
    #[arg(short, long, overrides_with = "test")]
    decompress: bool,

    /// Test instead
    #[arg(short, long)]
    test: bool,

    /// Write to standard output
    #[arg(short = 'c', long, conflicts_with = "output_dir")]
    pub stdout: bool,

    /// Remove each source, once its result has been read back, matched to it and synced
    #[arg(long, overrides_with = "keep")]
    pub rm: bool,

    /// Keep the sources, which is the default unless linked as bzip2 or bunzip2
    #[arg(short, long)]
    pub keep: bool,

    /// Replace existing files, and accept links; with --rm, an archive only if the source starts with its content
    #[arg(short, long)]
    pub force: bool,

    /// Recover every intact block of a damaged .bz2, and report what is lost
    #[arg(long)]
    pub salvage: bool,

    /// Walk folders, without following links
    #[arg(short, long, help_heading = "Folders")]
    pub recursive: bool,

    /// Take only files whose name, folder or path matches; may be repeated
    #[arg(long, value_name = "GLOB", help_heading = "Folders")]
    pub include: Vec<String>,

    /// Leave out files whose name, folder or path matches; may be repeated
    #[arg(long, value_name = "GLOB", help_heading = "Folders")]
    pub exclude: Vec<String>,

    /// Take only files last modified this long ago, such as 12h or 7d
    #[arg(long, value_name = "AGE", value_parser = parse_duration, help_heading = "Folders")]
    pub older_than: Option<Duration>,

    /// Write the results here, in a tree like the one walked
    #[arg(long, value_name = "DIR", help_heading = "Folders")]
    pub output_dir: Option<PathBuf>,

    /// List what would be done, and change nothing
    #[arg(short = 'n', long, help_heading = "Folders")]
    pub dry_run: bool,

    /// Convert archives in other formats too, such as .gz to .bz2
    #[arg(long, help_heading = "Compression")]
    pub recompress: bool,

    #[command(flatten)]
    pub codec: CodecOptions,

    #[command(flatten)]
    levels: LevelFlags,

    #[command(flatten)]
    pub cluster: ClusterOptions,

    #[command(flatten)]
    pub shared: SharedOptions,

    /// Set when linked as bzip2, bunzip2 or bzcat
    #[arg(long, hide = true)]
    pub as_bzip2: bool,

    /// Print the version
    #[arg(short = 'V', long, short_alias = 'L', alias = "license", hide = true)]
    pub version: bool,

    /// bzip2's tuning flags, which change nothing here
    #[arg(short, long, aliases = ["exponential", "repetitive-fast", "repetitive-best"], hide = true)]
    small: bool,
}

impl ArchiveOptions {
    /// What `-z`, `-d` or `-t` asks for in place of the command's own action.
    pub fn action(&self) -> Option<Action> {
        let flags = [self.compress, self.decompress, self.test];
        let actions = [Action::Compress, Action::Decompress, Action::Test];
        flags
            .into_iter()
            .zip(actions)
            .find_map(|(is_set, action)| is_set.then_some(action))
    }

    pub fn encoding(&self) -> Encoding {
        let mut encoding = self
            .codec
            .encoding(self.codec.codec.unwrap_or(Codec::Bzip2));
        encoding.level = self.codec.level.or(self.levels.0).unwrap_or(encoding.level);
        encoding
    }
}

/// Fits an option's help to the command, and hides one that the command has no use for.
pub fn fit_help(action: Action) -> impl Fn(Arg) -> Arg {
    move |option| {
        let is_unused = match option.get_id().as_str() {
            "files" if action == Action::Cat => {
                return option.help("Files, folders and globs [default: standard input]");
            }
            "codec" if action == Action::Compress => {
                return option.help("The format to write [default: bzip2]");
            }
            "salvage" => action == Action::Compress,
            "decompress" | "test" => action != Action::Compress,
            "stdout" | "rm" | "keep" | "force" | "output_dir" => {
                matches!(action, Action::Cat | Action::Test)
            }
            "recursive" => action == Action::Cat,
            _ => {
                action != Action::Compress
                    && matches!(option.get_help_heading(), Some("Compression" | "Cluster"))
            }
        };
        if is_unused { option.hide(true) } else { option }
    }
}
