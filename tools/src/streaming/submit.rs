//! Checks a job in Hadoop's order, which decides the exit status, and runs it.

use std::path::Path;

use pipemill_engine::hadoop::{
    InputFormat, OutputFormat, Site, Streaming, Workspace, list, splits,
};
use pipemill_engine::storage::{self, Kind};
use pipemill_engine::{BadLines, Error, Folder, Job, Observer, Output, Result, Target};

use super::arguments::Arguments;
use super::locations::{FileSystems, input_items};
use super::options::Opt;
use super::phases::Phases;
use super::properties::Properties;
use super::{
    Failure, Host, Status, again, catalog, classes, formats, invalid, on_cluster, print, programs,
    shipping, summary,
};
use crate::recovery::{HIDDEN, holds_secret};

pub fn submit(
    arguments: &Arguments,
    properties: &mut Properties,
    Host {
        console,
        control,
        run,
    }: Host<'_>,
) -> Result<(), Failure> {
    for warning in arguments.swallowed_options() {
        console.warning(&warning);
    }
    arguments.check_no_operands()?;
    let output = arguments
        .first(Opt::Output)
        .filter(|output| !output.is_empty());
    let Some(output_name) = output.filter(|_| arguments.has(Opt::Input)) else {
        return Ok(invalid(
            "-input and -output are required; -help lists the options",
        )?);
    };
    classes::check_class_properties(properties)?;
    let not_submitted = Status::NotSubmitted.with();
    let file_systems = &FileSystems::new(properties)?;
    let output = file_systems
        .locate(&properties.expand(output_name)?)
        .map_err(&not_submitted)?;
    let mut inputs = Vec::new();
    for value in arguments.all(Opt::Input) {
        for item in input_items(&properties.expand(value)?)? {
            inputs.push(file_systems.locate_glob(item).map_err(&not_submitted)?);
        }
    }
    programs::add_derived(properties, arguments, &inputs, &output)?;
    let properties = &*properties;
    if arguments.has(Opt::Verbose) {
        let line = |(name, value)| match holds_secret(name, value) {
            true => format!("STREAM: {name}={HIDDEN}\n"),
            false => format!("STREAM: {name}={}\n", String::from_utf8_lossy(value)),
        };
        print(&properties.iter().map(line).collect::<String>());
    }

    let cluster = on_cluster::settings(arguments, properties)?;
    let mut shipped = shipping::cache_items(arguments, properties, file_systems)?;
    shipped.extend(shipping::local_items(arguments, file_systems)?);
    let phases = Phases {
        arguments,
        properties,
        file_systems,
        shipped: &shipped,
        console,
    };
    let mut job = describe(&phases, &output.path)?;

    let existing = storage::status(output.path.components().as_path()).map_err(&not_submitted)?;
    let is_null = matches!(job.output_format, OutputFormat::Null);
    if existing.is_some_and(|it| !(is_null && it.kind == Kind::Folder)) {
        return Err(not_submitted(Error::OutputExists(output.path)));
    }
    shipping::check_present(&shipped).map_err(Status::ShippedFileMissing.with())?;
    let (sizes, subfolders) = (
        formats::split_sizes(properties)?,
        formats::subfolders(properties, &job.input_format),
    );
    let hidden_count;
    (job.inputs, hidden_count) = list(&inputs, subfolders).map_err(&not_submitted)?;
    job.splits = splits(&job.inputs, &job.input_format, sizes, control).map_err(&not_submitted)?;
    let submission = cluster.map(|settings| on_cluster::submission(settings, &phases, &job));
    let submission = submission.transpose().map_err(&not_submitted)?;
    let mut unpacked = &shipped[..];
    if submission.is_some() {
        (job.programs.site, unpacked) = (Site::Elsewhere, &[]);
    }
    let workspace = Workspace::new(unpacked, &job.resources, control).map_err(&not_submitted)?;

    let mut prepared = job.prepare(workspace, control)?;
    again::apply(&mut prepared.job, arguments, properties, &shipped)?;
    if submission.is_none() && crate::console::is_hadoop_log() {
        console.note(format_args!("Running job: {}", prepared.job_id()));
    }
    if let Some(submission) = &submission
        && properties.flag(&catalog::DRY_RUN)
    {
        return Ok(submission.print(&prepared.job)?);
    }
    let run = |job: &Job| match submission {
        Some(mut submission) => {
            submission.totals = Some(prepared.totals());
            submission.run(job, control)
        }
        None => run(job),
    };
    let missing_parents: Vec<_> = output
        .path
        .ancestors()
        .skip(1)
        .take_while(|folder| !folder.exists() && !storage::is_remote(&output.path))
        .collect();
    if let Err(error) = prepared.run(control, run) {
        // A folder that has gained anything else meanwhile stays.
        let _ = missing_parents
            .into_iter()
            .try_for_each(std::fs::remove_dir);
        let error = match again::search_command(&prepared.job, &error) {
            Some(command) => Error::Invalid(format!(
                "{error}\npipemill: to find the line at fault, run:\n  {command}"
            )),
            None => error,
        };
        return Err(Failure(
            if arguments.has(Opt::Background) {
                Status::Submitted
            } else {
                Status::Failed
            },
            error,
        ));
    }
    if let Some(BadLines::FindIn(_)) = prepared.job.bad_lines {
        console.note("the mapper did not fail on any line");
        return Ok(());
    }
    summary::report(&prepared, hidden_count, console, control);
    console.note(format_args!(
        "Output directory: {}",
        String::from_utf8_lossy(output_name)
    ));
    Ok(())
}

/// All of the job but its input files.
pub fn describe(phases: &Phases<'_>, output: &Path) -> Result<Streaming> {
    let Phases {
        arguments,
        properties,
        console,
        ..
    } = *phases;
    let input_format = formats::input_format(arguments, properties)?;
    let map = phases.map()?;
    let shuffle = phases.shuffle(&map)?;
    let classes = || phases.output_classes(&map, shuffle.as_ref());
    let (output_format, encoding) = formats::output_format(arguments, properties, classes)?;
    let folder = Folder {
        path: output.to_owned(),
        is_lazy: arguments.has(Opt::LazyOutput),
        marks_success: properties.flag(&catalog::MARK_SUCCESS),
    };
    Ok(Streaming {
        inputs: Vec::new(),
        splits: Vec::new(),
        hides_input_key: properties
            .given_flag(&catalog::IGNORE_KEY)
            .unwrap_or(matches!(input_format, InputFormat::Text(_))),
        input_format,
        map,
        shuffle,
        output_format,
        output: Output {
            target: Target::Folder(folder),
            encoding,
            may_replace: false,
        },
        programs: programs::programs(arguments, properties, console)?,
        is_exact: properties.flag(&catalog::EXACT),
        resources: programs::resources(properties)?,
    })
}
