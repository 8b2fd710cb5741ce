//! `dumptb` and `loadtb`, which turn files into typedbytes on a pipe and back.

use pipemill_codecs::Encoding;
use pipemill_engine::hadoop::{
    CODEC_CLASSES, Found, InputFormat, LineRules, Location, OutputFormat, Phase, Pipes, Programs,
    Protocol, SequenceOutput, Streaming, Subfolders, Worker, Workspace, expand_glob, list,
};
use pipemill_engine::{Decoding, Error, Input, Output, Result, Span, Target, storage};

use super::arguments::Arguments;
use super::locations::{FileSystems, escaped};
use super::properties::Properties;
use super::{Failure, Host, Status, invalid, programs};

pub fn dump(
    arguments: &Arguments,
    properties: &mut Properties,
    host: Host<'_>,
) -> Result<(), Failure> {
    let location = FileSystems::new(properties)?.locate_glob(operand(arguments, "dumptb GLOB")?)?;
    let matches = expand_glob(&location.path)?;
    let Some(first) = matches.first() else {
        return Err(Failure(
            Status::BadPath,
            Error::input(&location.path, "no file matches"),
        ));
    };
    if matches.len() > 1 {
        host.control.observer.warning(&format!(
            "as in Hadoop, only the first match is dumped: {}",
            first.display()
        ));
    }
    let (files, _) = list(
        &[Location {
            path: escaped(first),
            ..location
        }],
        Subfolders::Refused,
    )?;
    let formats = (
        InputFormat::Auto(LineRules::default()),
        OutputFormat::TypedBytes,
    );
    Ok(convert(
        files,
        formats,
        Output::default(),
        properties,
        host,
    )?)
}

pub fn load(
    arguments: &Arguments,
    properties: &mut Properties,
    host: Host<'_>,
) -> Result<(), Failure> {
    let path = FileSystems::new(properties)?
        .locate(operand(arguments, "loadtb PATH")?)?
        .path;
    if storage::status(&path)?.is_some() {
        return Err(Failure(Status::BadPath, Error::OutputExists(path)));
    }
    let stdin = Found {
        input: Input::stdin()?.with_decoding(Decoding::Plain).into(),
        uri: "-".into(),
    };
    let (codec_class, codec) = CODEC_CLASSES[0];
    let sequence = SequenceOutput {
        classes: Protocol::TypedBytes.classes(),
        codec_class,
        block_bytes: None,
    };
    let output = Output {
        target: Target::File(path),
        encoding: Some(Encoding::new(codec)),
        may_replace: false,
    };
    let formats = (InputFormat::TypedBytes, OutputFormat::Sequence(sequence));
    Ok(convert(vec![stdin], formats, output, properties, host)?)
}

fn operand<'a>(arguments: &'a Arguments, usage: &str) -> Result<&'a [u8]> {
    match &arguments.operands[..] {
        [only] => Ok(only),
        _ => invalid(format!("usage: pipemill streaming {usage}")),
    }
}

/// Runs the job that has no mapper, and one split for all its input.
fn convert(
    inputs: Vec<Found>,
    (input_format, output_format): (InputFormat, OutputFormat),
    output: Output,
    properties: &Properties,
    Host { control, run, .. }: Host<'_>,
) -> Result<()> {
    let pipes = Pipes {
        input: Protocol::TypedBytes,
        input_separator: b"\t".into(),
        output: Protocol::TypedBytes,
        output_separator: b"\t".into(),
        key_field_count: 1,
    };
    let job = Streaming {
        splits: vec![
            inputs
                .iter()
                .map(|found| Span::whole(&found.input))
                .collect(),
        ],
        inputs,
        input_format,
        hides_input_key: false,
        map: Phase {
            worker: Worker::Identity,
            pipes,
            attempts_max: 1,
            failure_percent_max: 0,
            variables: Vec::new(),
        },
        shuffle: None,
        output_format,
        output,
        programs: Programs::default(),
        is_exact: true,
        resources: programs::resources(properties)?,
    };
    let workspace = Workspace::new(&[], &job.resources, control)?;
    job.prepare(workspace, control)?.run(control, run)
}
