//! `-help`, and `-info`, which prints docs/migrating.md. Both are made from the tables.

use pipemill_engine::hadoop::USER_COUNTERS_MAX;

use super::catalog::{Property, SECTIONS};
use super::classes::{self, CLASS_PROPERTIES, Classes};
use super::options::{Definition, OPTIONS, Opt, Takes};

const USAGE: &str = "\
Runs a Hadoop Streaming command line on this machine's cores.

Usage: pipemill streaming -input PATH -output DIR [OPTIONS]
       pipemill streaming dumptb GLOB
       pipemill streaming loadtb PATH

Example:
  pipemill streaming -D mapred.reduce.tasks=2 -input logs -output counts \\
      -file map.py -mapper 'python3 map.py' -reducer aggregate

Options:
";

/// The prose of the page, with a `{name}` for each table.
const PAGE: &str = include_str!("migrating.md");

fn options(are_ignored: bool) -> impl Iterator<Item = (String, &'static str)> {
    let spelled = |Definition { name, takes, .. }: &Definition| match takes {
        Takes::Nothing => format!("-{name}"),
        Takes::One(value) | Takes::Generic(value) => format!("-{name} {value}"),
        Takes::Many(value) => format!("-{name} {value}…"),
    };
    let chosen = OPTIONS
        .iter()
        .filter(move |option| (option.opt == Opt::Ignored) == are_ignored);
    chosen.map(move |option| (spelled(option), option.about))
}

pub fn usage() -> String {
    let lines = options(false).map(|(spelled, about)| format!("  {spelled:32} {about}\n"));
    USAGE.to_owned() + &lines.collect::<String>()
}

pub fn page() -> String {
    let option_rows = |are_ignored| {
        table(
            ["Option", "Meaning"],
            options(are_ignored).map(|(spelled, about)| [code(&spelled), about.to_owned()]),
        )
    };
    let sections = SECTIONS.iter().map(|(title, properties)| {
        let rows = table(
            ["Property", "Hadoop 1 name", "Default", "Meaning"],
            properties.iter().map(property_row),
        );
        format!("### {title}\n\n{rows}")
    });
    let class_rows = [
        class_row(classes::INPUT_FORMATS),
        class_row(classes::RECORD_READERS),
        class_row(classes::MAPPERS),
        class_row(classes::REDUCERS),
        class_row(classes::PARTITIONERS),
        class_row(classes::COMPARATORS),
        class_row(classes::OUTPUT_FORMATS),
        class_row(classes::CODECS),
        class_row(classes::WRITABLES),
    ];
    PAGE.replace("{options}", &option_rows(false))
        .replace("{ignored options}", &option_rows(true))
        .replace("{properties}", &sections.collect::<Vec<_>>().join("\n\n"))
        .replace(
            "{classes}",
            &table(["Role", "Classes in `org.apache.hadoop`"], class_rows),
        )
        .replace(
            "{class properties}",
            &CLASS_PROPERTIES.map(|(name, _)| code(name)).join(", "),
        )
        .replace("{counters}", &USER_COUNTERS_MAX.to_string())
}

fn property_row(property: &Property) -> [String; 4] {
    let default = if property.default == "\t" {
        "TAB".into()
    } else {
        code(property.default)
    };
    [
        code(property.name),
        code(property.old_name().unwrap_or_default()),
        default,
        property.about.into(),
    ]
}

fn class_row<T>(classes: Classes<T>) -> [String; 2] {
    let names = classes
        .known
        .iter()
        .map(|(name, _)| code(name.trim_start_matches("org.apache.hadoop.")));
    [
        classes.role.to_owned(),
        names.collect::<Vec<_>>().join(", "),
    ]
}

fn code(text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("`{text}`")
    }
}

fn table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let head = format!("| {} |\n{}|", titles.join(" | "), "|---".repeat(N));
    rows.into_iter().fold(head, |table, row| {
        format!("{table}\n| {} |", row.join(" | "))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_migration_page_is_current() {
        let is_current = page() == include_str!("../../../docs/migrating.md");
        assert!(
            is_current,
            "run: cargo run -p pipemill -- streaming -info > docs/migrating.md"
        );
    }

    #[test]
    fn no_name_stands_twice_in_a_table() {
        let properties = SECTIONS.iter().flat_map(|section| section.1);
        let names = properties
            .flat_map(|property| [Some(property.name), property.old_name()])
            .flatten();
        let mut seen = HashSet::new();
        for name in names.chain(OPTIONS.iter().map(|option| option.name)) {
            assert!(seen.insert(name), "{name}");
        }
    }
}
