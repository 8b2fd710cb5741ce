//! What a name that is not known was probably meant to be.

use super::catalog::{self, SECTIONS};
use super::options::OPTIONS;

/// Names with less in common than this, on a scale up to 1, are not mistaken for each other.
const SIMILARITY_MIN: f64 = 0.8;

/// For a `word` that starts with a dash. The other commands' options are properties here.
pub fn option_advice(word: &str) -> String {
    let name = match word.trim_start_matches('-').split('=').next() {
        Some("j") => "jobs",
        Some("q") => "quiet",
        Some("v") => "verbose",
        name => name.unwrap_or_default(),
    };
    let names = OPTIONS.iter().map(|option| option.name);
    match (
        catalog::find(&format!("pipemill.{name}")),
        nearest(name, names),
    ) {
        (Some(property), _) => format!("did you mean -D {}=VALUE?", property.name),
        (None, Some(nearest)) if nearest == name && word.contains('=') => {
            "write a space in place of the =".into()
        }
        (None, Some(nearest)) => format!("did you mean -{nearest}?"),
        (None, None) => "-help lists the options".into(),
    }
}

/// For what follows `pipemill.` in a property's name.
pub fn property_advice(name: &str) -> String {
    let properties = SECTIONS.iter().flat_map(|section| section.1);
    let names = properties.filter_map(|property| property.name.strip_prefix("pipemill."));
    nearest(name, names).map_or("-info lists them".into(), |nearest| {
        format!("did you mean pipemill.{nearest}?")
    })
}

fn nearest(name: &str, names: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    let similarity = |known: &str| strsim::jaro(&name.to_lowercase(), &known.to_lowercase());
    names
        .filter(|known| similarity(known) >= SIMILARITY_MIN)
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
}
