//! Reads the options and properties that say how programs are run, and what the job may use.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use pipemill_engine::hadoop::{Location, Programs, Site, Variables};
use pipemill_engine::{Observer, Resources, Result};

use super::arguments::{Arguments, split_at_first};
use super::catalog::{self, Property};
use super::options::Opt;
use super::properties::{Properties, user_name};
use super::shipping::with_shipped_program;
use crate::console::Console;
use crate::units::parse_size;

/// Linux starts no program with a longer variable, name included.
const VARIABLE_BYTES_MAX: usize = (128 << 10) - 2;

/// What Java's `URLEncoder` escapes, but for the space, which it turns into `+`.
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'.')
    .remove(b'-')
    .remove(b'*')
    .remove(b'_')
    .remove(b' ');

pub fn resources(properties: &Properties) -> Result<Resources> {
    Ok(Resources {
        jobs: properties.parsed(&catalog::JOBS, str::parse)?,
        memory_bytes: properties.parsed(&catalog::MEMORY, parse_size)?,
        tmp_dir: properties
            .given(&catalog::TMP_DIR)
            .map(|dir| OsStr::from_bytes(dir).into()),
        reader: properties
            .parsed(&catalog::READER, str::parse)?
            .unwrap_or_default(),
    })
}

/// Adds the properties that Hadoop works out at submission, and programs are known to read.
pub fn add_derived(
    properties: &mut Properties,
    arguments: &Arguments,
    inputs: &[Location],
    output: &Location,
) -> Result<()> {
    let input_uris: Result<Vec<_>> = inputs
        .iter()
        .map(|input| Ok(input.uri()?.into_vec()))
        .collect();
    let here = Location {
        path: ".".into(),
        mount: None,
    };
    properties.set(
        "mapreduce.input.fileinputformat.inputdir",
        input_uris?.join(&b','),
    );
    properties.set(
        "mapreduce.output.fileoutputformat.outputdir",
        output.uri()?.into_vec(),
    );
    properties.set("mapreduce.job.working.dir", here.uri()?.into_vec());
    if properties.named("mapreduce.job.name").is_none() {
        properties.set("mapreduce.job.name", "streamjob");
    }
    properties.set("mapreduce.job.user.name", user_name());
    properties.set(
        catalog::REDUCES.name,
        properties.integer(&catalog::REDUCES)?.to_string(),
    );
    for (opt, role) in [
        (Opt::Mapper, "map"),
        (Opt::Combiner, "combine"),
        (Opt::Reducer, "reduce"),
    ] {
        if let Some(command) = arguments.first(opt) {
            let encoded =
                percent_encode(&with_shipped_program(command, arguments), URL_ESCAPED).to_string();
            properties.set(
                &format!("stream.{role}.streamprocessor"),
                encoded.replace(' ', "+"),
            );
        }
    }
    Ok(())
}

pub fn programs(
    arguments: &Arguments,
    properties: &Properties,
    console: Console,
) -> Result<Programs> {
    let mut variables = Variables::new();
    for setting in arguments.all(Opt::CommandEnv) {
        match variable(&properties.expand(setting)?) {
            Some(variable) => variables.push(variable),
            None => console.warning(&format!(
                "-cmdenv {} is not NAME=VALUE, and is passed over",
                setting.escape_ascii()
            )),
        }
    }
    let property_chars_max = usize::try_from(properties.integer(&catalog::TRUNCATE)?).ok();
    let mut exported = Vec::new();
    for (name, value) in properties.iter().filter(|(name, _)| !name.is_empty()) {
        if name.len() + value.len().min(property_chars_max.unwrap_or(usize::MAX))
            <= VARIABLE_BYTES_MAX
        {
            exported.push((name.to_owned(), OsStr::from_bytes(value).to_owned()));
        } else {
            console.note(format_args!(
                "note: {name} is too long for a program's environment, and is left out of it"
            ));
        }
    }
    Ok(Programs {
        properties: exported,
        property_chars_max,
        variables,
        reporter_prefix: properties.bytes(&catalog::REPORTER_PREFIX).to_vec(),
        ignores_exit_status: !properties.flag(&catalog::EXIT_IS_FAILURE),
        timeout: properties
            .positive(&catalog::TIMEOUT)?
            .map(Duration::from_millis),
        site: Site::Here,
    })
}

/// What `property`, such as `mapreduce.map.env`, and those under it set.
pub fn phase_variables(properties: &Properties, property: &Property) -> Variables {
    let list = properties
        .given(property)
        .unwrap_or(properties.bytes(&catalog::CHILD_ENV));
    let listed = list
        .split(|byte| *byte == b',')
        .filter_map(|setting| variable(setting.trim_ascii()));
    let single = properties.iter().filter_map(|(name, value)| {
        let name = name.strip_prefix(property.name)?.strip_prefix('.')?;
        variable(&[name.as_bytes(), b"=", value].concat())
    });
    let mut variables = Variables::new();
    for (name, value) in listed.chain(single) {
        variables.push((name, substituted(value.as_bytes(), &variables)));
    }
    variables
}

fn variable(setting: &[u8]) -> Option<(OsString, OsString)> {
    let (name, value) = split_at_first(setting, b'=').filter(|(name, _)| !name.is_empty())?;
    Some((
        OsStr::from_bytes(name).into(),
        OsStr::from_bytes(value).into(),
    ))
}

/// Replaces each `$NAME` by what `earlier` or our own environment gives it.
fn substituted(value: &[u8], earlier: &Variables) -> OsString {
    let mut parts = value.split(|byte| *byte == b'$');
    let mut result = OsStr::from_bytes(parts.next().unwrap_or_default()).to_owned();
    for part in parts {
        let name_bytes = part
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_')
            .count();
        let (name, rest) = (
            OsStr::from_bytes(&part[..name_bytes]),
            OsStr::from_bytes(&part[name_bytes..]),
        );
        result.push(match earlier.iter().rfind(|variable| variable.0 == name) {
            Some(variable) => variable.1.clone(),
            None if name.is_empty() => "$".into(),
            // The task's folder has no name yet, and is where its program starts.
            None if name == "PWD" => ".".into(),
            None => std::env::var_os(name).unwrap_or_default(),
        });
        result.push(rest);
    }
    result
}
