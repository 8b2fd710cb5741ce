//! Hadoop's XML configuration files.

use std::collections::BTreeMap;
use std::path::Path;

use pipemill_engine::{Error, Result};
use roxmltree::{Document, Node, ParsingOptions};

/// Properties from files, each with whether it is final.
pub type Settings = BTreeMap<String, (String, bool)>;

/// Adds the properties in `bytes`, under the names that `rename` gives, over any that are not final.
pub fn load(
    path: &Path,
    bytes: &[u8],
    rename: fn(&str) -> &str,
    settings: &mut Settings,
) -> Result<()> {
    // Another encoding does no harm in a comment or a description.
    let text = String::from_utf8_lossy(bytes);
    let options = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    let document = Document::parse_with_options(&text, options)
        .map_err(|error| Error::input(path, format!("not valid XML: {error}")))?;
    if document
        .descendants()
        .any(|node| node.has_tag_name("include"))
    {
        return Err(Error::input(
            path,
            "XInclude is not supported; give each file its own -conf",
        ));
    }
    for property in document
        .descendants()
        .filter(|node| node.has_tag_name("property"))
    {
        let (Some(name), Some(value)) = (field(property, "name"), field(property, "value")) else {
            continue;
        };
        if value.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Error::input(
                path,
                format!("the value of {name} is not UTF-8; convert the file with iconv"),
            ));
        }
        let setting = settings.entry(rename(name.trim()).to_owned()).or_default();
        if !setting.1 {
            *setting = (
                value,
                field(property, "final").is_some_and(|text| text == "true"),
            );
        }
    }
    Ok(())
}

/// A child's text, or an attribute. An empty one is absent.
fn field(property: Node<'_, '_>, name: &str) -> Option<String> {
    let text = match property.children().rfind(|child| child.has_tag_name(name)) {
        Some(child) => child
            .children()
            .filter(Node::is_text)
            .filter_map(|part| part.text())
            .collect(),
        None => property.attribute(name)?.to_owned(),
    };
    Some(text).filter(|text: &String| !text.is_empty())
}
