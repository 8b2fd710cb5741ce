//! Running a job again: resuming it, and searching what a mapper failed on.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use pipemill_engine::hadoop::Shipped;
use pipemill_engine::{
    BadLines, Chunking, Error, Job, Result, Resume, Role, Shell, Span, list, storage,
};

use super::arguments::{Arguments, split_at_first};
use super::options::{OPTIONS, Opt};
use super::properties::Properties;
use super::{catalog, invalid};
use crate::recovery::{command_line, parse_range, range_text};

/// Sets what `pipemill.resume` and the properties for bad lines ask for.
pub fn apply(
    job: &mut Job,
    arguments: &Arguments,
    properties: &Properties,
    shipped: &[Shipped],
) -> Result<()> {
    job.resume = match &properties.text(&catalog::RESUME)[..] {
        "false" => None,
        choice @ ("true" | "force") => {
            Some(resume(arguments, properties, shipped, choice == "force")?)
        }
        _ => return invalid("pipemill.resume is true, false or force"),
    };
    job.bad_lines = match (
        properties.bytes(&catalog::FIND_BAD),
        properties.given(&catalog::SKIP_BAD),
    ) {
        (b"false", None) => None,
        (b"false", Some(path)) => Some(BadLines::Skip {
            path: OsStr::from_bytes(path).into(),
            count_max: properties
                .parsed(&catalog::MAX_BAD, str::parse)?
                .unwrap_or_default(),
        }),
        (b"true", None) => Some(BadLines::Find),
        (split, None) => {
            job.map.chunking = Chunking::Splits(vec![vec![span(job, split)?]]);
            // The search writes nothing, and leaves the job's state for its next run.
            job.resume = None;
            Some(BadLines::FindIn(0..u64::MAX))
        }
        (_, Some(_)) => {
            return invalid("pipemill.find-bad and pipemill.skip-bad exclude each other");
        }
    };
    Ok(())
}

/// `START-END:PATH`, where `0-` is the whole file.
fn span(job: &Job, text: &[u8]) -> Result<Span> {
    let parse = || {
        let (range, path) = split_at_first(text, b':')?;
        let range = parse_range(str::from_utf8(range).ok()?).ok()?;
        let input = job
            .inputs
            .iter()
            .find(|input| input.path == OsStr::from_bytes(path))?;
        let range = (range != (0..u64::MAX))
            .then(|| range.start..range.end.min(input.size_bytes().unwrap_or(0)));
        Some(Span {
            range,
            ..Span::whole(input)
        })
    };
    parse().map_or_else(
        || invalid("pipemill.find-bad is true, or START-END:PATH with one of the inputs"),
        Ok,
    )
}

fn resume(
    arguments: &Arguments,
    properties: &Properties,
    shipped: &[Shipped],
    is_forced: bool,
) -> Result<Resume> {
    let mut resume = Resume {
        accepts_changed_programs: is_forced,
        ..Resume::default()
    };
    for option in OPTIONS.iter().filter(|option| arguments.has(option.opt)) {
        let value = OsString::from_vec(arguments.all(option.opt).collect::<Vec<_>>().join(&b' '));
        let pair = (format!("-{}", option.name), value);
        match option.opt {
            Opt::Mapper | Opt::Combiner | Opt::Reducer => {
                resume.files.extend(Shell::new(&pair.1).named_files());
                resume.programs.push(pair);
            }
            Opt::CommandEnv
            | Opt::File
            | Opt::Files
            | Opt::Archives
            | Opt::CacheFile
            | Opt::CacheArchive => {
                resume.programs.push(pair);
            }
            Opt::InputFormat
            | Opt::InputReader
            | Opt::OutputFormat
            | Opt::Partitioner
            | Opt::Io
            | Opt::LazyOutput => {
                resume.settings.push(pair);
            }
            _ => {}
        }
    }
    for (name, value) in properties
        .iter()
        .filter(|(name, _)| !is_free(name) && !storage::is_secret(name))
    {
        resume
            .settings
            .push((name.to_owned(), OsStr::from_bytes(value).to_owned()));
    }
    let sources: Vec<_> = shipped.iter().map(|item| &item.source).collect();
    resume
        .files
        .extend(list(&sources)?.inputs.into_iter().map(|file| file.path));
    Ok(resume)
}

/// Whether a property may differ when the job is resumed. Programs can read any other.
fn is_free(name: &str) -> bool {
    let free = [
        catalog::MAP_ATTEMPTS,
        catalog::REDUCE_ATTEMPTS,
        catalog::TIMEOUT,
    ];
    name.starts_with("pipemill.") && name != catalog::EXACT.name
        || name.ends_with(".streamprocessor")
        || free.iter().any(|property| property.name == name)
}

/// The command that searches just the split that a mapper failed on, if that is what `error` says.
pub fn search_command(job: &Job, error: &Error) -> Option<String> {
    let Error::Program(failure) = error else {
        return None;
    };
    let ([span], Role::Mapper, None) = (&failure.spans[..], failure.role, &job.bad_lines) else {
        return None;
    };
    if failure.is_unstarted {
        return None;
    }
    let mut setting = OsString::from(format!("{}={}:", catalog::FIND_BAD.name, range_text(span)));
    setting.push(&span.input.path);
    Some(command_line(
        std::env::args_os().chain(["-D".into(), setting]),
    ))
}
