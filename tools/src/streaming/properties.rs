//! A job's properties: from files, `-D`, `-jobconf` and options, each over the one before.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use pipemill_engine::{Error, Observer, Result};

use super::arguments::{Arguments, split_at_first};
use super::catalog::{self, Old, Property};
use super::options::Opt;
use super::{conf, invalid, typos};
use crate::console::Console;

/// A value that still holds a `${name}` after this many is taken to go round in a circle.
const EXPANSIONS_MAX: usize = 20;

/// Values by their Hadoop 2/3 names. None is empty, since that counts as unset.
pub struct Properties(BTreeMap<String, Vec<u8>>);

impl Properties {
    pub fn new(arguments: &Arguments, console: Console) -> Result<Self> {
        let mut properties = Self(from_files(arguments, console)?);
        let defined = from_definitions(arguments, console)?;
        for (name, value) in &defined {
            let property = catalog::find(name);
            if let (None, Some(own)) = (property, name.strip_prefix("pipemill.")) {
                let advice = typos::property_advice(own);
                return invalid(format!("there is no property {name}; {advice}"));
            }
            let winner = property.and_then(|property| match property.old {
                Old::Wins(old) => defined.get(old),
                _ => defined.get(property.name),
            });
            if winner.is_some_and(|winner| winner != value) {
                console.warning(&format!(
                    "{name} is overridden by the same property under its other name, as in Hadoop"
                ));
            }
            properties
                .0
                .insert(new_name(name).to_owned(), winner.unwrap_or(value).clone());
        }
        properties.add_options(arguments);
        if properties
            .0
            .get(catalog::REDUCES.name)
            .is_some_and(Vec::is_empty)
        {
            return invalid("the number of reduces is empty");
        }
        properties.0.retain(|_, value| !value.is_empty());
        let expanded = properties
            .0
            .iter()
            .map(|(name, value)| Ok((name.clone(), properties.expand(value)?)));
        let mut expanded = Self(expanded.collect::<Result<_>>()?);
        expanded.0.retain(|_, value| !value.is_empty());
        Ok(expanded)
    }

    /// Those that another process has worked out.
    pub fn of(values: &[(String, Vec<u8>)]) -> Self {
        Self(values.iter().cloned().collect())
    }

    /// Adds the options that stand for properties.
    fn add_options(&mut self, arguments: &Arguments) {
        let modes = [
            catalog::MAP_INPUT,
            catalog::MAP_OUTPUT,
            catalog::REDUCE_INPUT,
            catalog::REDUCE_OUTPUT,
        ];
        let others = [
            (Opt::ReduceCount, catalog::REDUCES),
            (Opt::Partitioner, catalog::PARTITIONER_CLASS),
            (Opt::FileSystem, catalog::DEFAULT_FS),
        ];
        for (opt, property) in modes
            .map(|property| (Opt::Io, property))
            .into_iter()
            .chain(others)
        {
            if let Some(value) = arguments.first(opt) {
                self.set(property.name, value);
            }
        }
        if arguments.first(Opt::Reducer) == Some(b"NONE") {
            self.set(catalog::REDUCES.name, "0");
        }
        if let Some(reader) = arguments.first(Opt::InputReader) {
            let mut parts = reader.split(|byte| *byte == b',');
            self.set(catalog::READER_CLASS.name, parts.next().unwrap_or_default());
            for part in parts {
                let (name, value) = split_at_first(part, b'=').unwrap_or((part, b""));
                self.set(
                    &format!("stream.recordreader.{}", String::from_utf8_lossy(name)),
                    value,
                );
            }
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<Vec<u8>>) {
        self.0.insert(name.to_owned(), value.into());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().map(|(name, value)| (&name[..], &value[..]))
    }

    /// What was set under a Hadoop 2/3 name.
    pub fn named(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(Vec::as_slice)
    }

    /// What was set, with no regard to the default.
    pub fn given(&self, property: &Property) -> Option<&[u8]> {
        self.named(property.name)
    }

    pub fn bytes(&self, property: &Property) -> &[u8] {
        self.given(property).unwrap_or(property.default.as_bytes())
    }

    /// Trimmed.
    pub fn text(&self, property: &Property) -> String {
        String::from_utf8_lossy(self.bytes(property).trim_ascii()).into_owned()
    }

    /// Anything but `true` or `false` counts as unset.
    pub fn given_flag(&self, property: &Property) -> Option<bool> {
        self.text(property).to_ascii_lowercase().parse().ok()
    }

    pub fn flag(&self, property: &Property) -> bool {
        self.given_flag(property)
            .unwrap_or(property.default == "true")
    }

    /// In decimal or `0x` hexadecimal. It is 0 with neither a value nor a default.
    pub fn integer(&self, property: &Property) -> Result<i64> {
        self.parsed(property, |text| {
            let unsigned = text.trim_start_matches('-');
            match unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
                Some(digits) => i64::from_str_radix(&text.replace(unsigned, digits), 16),
                None => text.parse(),
            }
            .or(Err("expected a whole number"))
        })
        .map(Option::unwrap_or_default)
    }

    /// An integer, if it is above 0.
    pub fn positive(&self, property: &Property) -> Result<Option<u64>> {
        Ok(u64::try_from(self.integer(property)?)
            .ok()
            .filter(|number| *number > 0))
    }

    /// The trimmed value or default, if there is one, as `parse` reads it.
    pub fn parsed<T, E: std::fmt::Display>(
        &self,
        property: &Property,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let text = self.text(property);
        let parsed = (!self.bytes(property).is_empty())
            .then(|| parse(&text))
            .transpose();
        parsed.map_err(|cause| Error::Invalid(format!("{} is `{text}`: {cause}", property.name)))
    }

    /// Replaces each `${name}`, leftmost and innermost first, up to the first that is unknown.
    pub fn expand(&self, original: &[u8]) -> Result<Vec<u8>> {
        let mut text = original.to_vec();
        for _ in 0..EXPANSIONS_MAX {
            let Some(place) = first_reference(&text) else {
                return Ok(text);
            };
            let reference = &text[place.clone()];
            match self.look_up(&String::from_utf8_lossy(&reference[2..reference.len() - 1])) {
                None => return Ok(text),
                Some(value) if value.windows(reference.len()).any(|part| part == reference) => {
                    return Ok(original.to_vec());
                }
                Some(value) => drop(text.splice(place, value)),
            }
        }
        invalid(format!(
            "`{}` needs {EXPANSIONS_MAX} expansions or more",
            String::from_utf8_lossy(original)
        ))
    }

    fn look_up(&self, name: &str) -> Option<Vec<u8>> {
        let variable = |name: &str| std::env::var_os(name).map(OsStringExt::into_vec);
        if let Some(name) = name.strip_prefix("env.") {
            let Some((name, default)) = name.split_once('-') else {
                return variable(name);
            };
            let value = match name.strip_suffix(':') {
                Some(name) => variable(name).filter(|value| !value.is_empty()),
                None => variable(name),
            };
            return value.or(Some(default.into()));
        }
        // Java's own properties come first.
        match name {
            "user.name" => Some(user_name().into()),
            "user.home" => variable("HOME"),
            "user.dir" => std::env::current_dir()
                .ok()
                .map(|dir| dir.into_os_string().into_vec()),
            "java.io.tmpdir" => Some("/tmp".into()),
            "line.separator" => Some("\n".into()),
            "file.separator" => Some("/".into()),
            "path.separator" => Some(":".into()),
            _ => self.0.get(new_name(name)).cloned().or_else(|| {
                let default = catalog::find(name)?.default;
                (!default.is_empty()).then(|| default.into())
            }),
        }
    }
}

pub fn user_name() -> String {
    let user = uzers::get_current_username().unwrap_or_else(|| "?".into());
    user.display().to_string()
}

fn new_name(name: &str) -> &str {
    catalog::find(name).map_or(name, |property| property.name)
}

/// Where the first `${name}` is whose name holds no `$` or space.
fn first_reference(text: &[u8]) -> Option<Range<usize>> {
    (0..text.len()).find_map(|start| {
        let name = text[start..].strip_prefix(b"${")?;
        let length = name.iter().position(|byte| b"}$ ".contains(byte))?;
        (length > 0 && name[length] == b'}').then_some(start..start + length + 3)
    })
}

fn from_files(arguments: &Arguments, console: Console) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut settings = conf::Settings::new();
    for path in arguments
        .all(Opt::Conf)
        .map(|path| Path::new(OsStr::from_bytes(path)))
    {
        match std::fs::read(path) {
            Ok(bytes) => conf::load(path, &bytes, new_name, &mut settings)?,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                console.warning(&format!(
                    "{} does not exist, and is passed over as in Hadoop",
                    path.display()
                ));
            }
            Err(source) => {
                return Err(Error::Io {
                    action: "read",
                    path: path.to_owned(),
                    source,
                });
            }
        }
    }
    Ok(settings
        .into_iter()
        .map(|(name, (value, _))| (name, value.into()))
        .collect())
}

/// By the names that they were given.
fn from_definitions(arguments: &Arguments, console: Console) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut defined = BTreeMap::new();
    for opt in [Opt::Define, Opt::JobConf] {
        for definition in arguments.all(opt) {
            let shown = String::from_utf8_lossy(definition);
            match split_at_first(definition, b'=') {
                Some((name, value)) => drop(defined.insert(
                    String::from_utf8_lossy(name).trim().to_owned(),
                    value.into(),
                )),
                None if opt == Opt::JobConf => {
                    return invalid(format!("-jobconf {shown} is not NAME=VALUE"));
                }
                None => console.warning(&format!(
                    "-D {shown} has no =, and is passed over as in Hadoop"
                )),
            }
        }
    }
    Ok(defined)
}
