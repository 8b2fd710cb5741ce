//! `compress`, `decompress`, `cat` and `test`, and bzip2's three names for them.

mod levels;
mod on_cluster;
mod options;
mod tally;

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use pipemill_codecs::Codec;
use pipemill_engine::{
    Control, Decoding, Error, Job, PerFile, PerFileTarget, Result, Selection, is_named_for,
};

pub use levels::spell_out_long_levels;
pub use on_cluster::Described;
pub use options::{ArchiveOptions, examples, fit_help};
use tally::Tally;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Compress,
    Decompress,
    Cat,
    Test,
}

/// The arguments that stand for the program's name, if that is one of bzip2's. Like bzip2, these
/// take further options from `$BZIP2` and `$BZIP`.
pub fn arguments_for_link(name: &OsStr) -> Option<Vec<OsString>> {
    let command: &[&str] = match name.as_bytes() {
        b"bzip2" => &["compress"],
        b"bunzip2" => &["decompress"],
        b"bzcat" => &["decompress", "-c"],
        _ => return None,
    };
    let variables = ["BZIP2", "BZIP"].map(|name| std::env::var(name).unwrap_or_default());
    let from_environment = variables.iter().flat_map(|words| words.split_whitespace());
    let words = command
        .iter()
        .copied()
        .chain(["--as-bzip2"])
        .chain(from_environment);
    Some(words.map(OsString::from).collect())
}

pub fn main(action: Action, options: ArchiveOptions) -> ExitCode {
    let action = options.action().unwrap_or(action);
    let tally = Arc::new(Tally::new(options.shared.console(), action));
    if options.version {
        tally.print(format!("pipemill {}", env!("CARGO_PKG_VERSION")).as_bytes());
        return ExitCode::SUCCESS;
    }
    let control = Control::new(tally.clone());
    let run = || {
        let cluster = on_cluster::settings(action, &options)?;
        let (job, session) = (job(action, &options, &tally)?, options.shared.session());
        match cluster {
            None => session.run(&job, &control),
            Some(settings) => on_cluster::run(settings, &job, &session, &control),
        }
    };
    match run() {
        Ok(()) | Err(Error::FilesFailed(_)) => tally.summary(&control.counters),
        Err(error) => tally.fail(&error),
    }
    tally.exit_code()
}

fn job(action: Action, options: &ArchiveOptions, tally: &Tally) -> Result<Job> {
    let stdin = [PathBuf::from("-")];
    let names = if options.files.is_empty() {
        &stdin
    } else {
        &options.files[..]
    };
    let per_file = per_file(action, options, names == stdin)?;
    let selection = Selection {
        recurses: options.recursive || action == Action::Cat,
        skips_dot_names: action == Action::Cat,
        includes: options.include.clone(),
        excludes: options.exclude.clone(),
        older_than: options.older_than,
        accepts_links: options.force,
    };
    let mut selected = selection.list(names, &per_file)?;
    if options.as_bzip2 && action == Action::Compress {
        let archives = selected.inputs.extract_if(.., |it| {
            it.found_as.is_none() && is_named_for(&it.path, Codec::Bzip2)
        });
        selected
            .errors
            .extend(archives.map(|it| Error::input(&it.path, "is already compressed")));
    }
    selected.errors.iter().for_each(|error| tally.fail(error));
    tally.expect(&per_file, selected.special_count);

    let decoding = decoding(action, options, &per_file);
    let mut job = Job::new(
        selected
            .inputs
            .into_iter()
            .map(|it| it.with_decoding(decoding)),
    );
    job.output.encoding = (action == Action::Compress).then(|| options.encoding());
    job.output.may_replace = options.force;
    job.resources = options.shared.resources();
    job.per_file = Some(per_file);
    Ok(job)
}

fn per_file(action: Action, options: &ArchiveOptions, is_filter: bool) -> Result<PerFile> {
    let target = match (action, &options.output_dir) {
        (Action::Test, _) => PerFileTarget::Nowhere,
        _ if action == Action::Cat || options.stdout || is_filter => PerFileTarget::Joined,
        (_, Some(folder)) => PerFileTarget::Under(folder.clone()),
        (_, None) => PerFileTarget::Beside,
    };
    let is_compressing = action == Action::Compress;
    let problem = if !target.is_files() && (options.rm || options.output_dir.is_some()) {
        "--rm and --output-dir need files to write, and these go with neither -c, -t nor standard input"
    } else if is_compressing && !target.is_files() && !options.force && io::stdout().is_terminal() {
        "compressed data is not written to a terminal; name a file, redirect the output, or use -f"
    } else if !is_compressing && action != Action::Cat && is_filter && io::stdin().is_terminal() {
        "compressed data is not read from a terminal; name a file, or redirect the input"
    } else {
        return Ok(PerFile {
            removes_sources: target.is_files() && (options.rm || options.as_bzip2 && !options.keep),
            salvages: options.salvage,
            nests_codecs: options.as_bzip2,
            is_dry_run: options.dry_run,
            target,
        });
    };
    Err(Error::Invalid(problem.into()))
}

fn decoding(action: Action, options: &ArchiveOptions, per_file: &PerFile) -> Decoding {
    match (action, options.codec.codec) {
        (Action::Compress, _) if options.recompress => Decoding::Detect,
        (Action::Compress, _) => Decoding::Plain,
        // A pipe has no suffix, which is all that these are known by.
        (_, Some(codec @ (Codec::Deflate | Codec::HadoopSnappy | Codec::HadoopLz4))) => {
            Decoding::As(codec)
        }
        // The signature may be among what was lost.
        _ if options.salvage => Decoding::DetectOr(Codec::Bzip2),
        (Action::Cat, _) => Decoding::Detect,
        _ if options.force && per_file.target == PerFileTarget::Joined => Decoding::Detect,
        _ => Decoding::Compressed,
    }
}
