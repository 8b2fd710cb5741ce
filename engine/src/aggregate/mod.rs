//! Hadoop's `aggregate` functions, computed by hashing.

mod double;
mod function;
mod partials;
mod results;
mod states;

pub(crate) use double::format_double;
pub(crate) use partials::Partials;
pub(crate) use results::Results;

/// Reduces records whose key is `Function:id` to one for each key, with `id` as its key and the
/// function's result as its value. Order and partitions follow the whole key, as it was spelled.
#[derive(Clone, Debug)]
pub struct Aggregate {
    /// What parts key from value in a line, read or written. A CR at a line's end is ignored.
    /// Frames need none, and are written with a flag of 1.
    pub separator: u8,
    /// Whether sums are Hadoop's: a whole one wraps at 64 bits instead of failing the job, and one
    /// of doubles is rounded at each step instead of at the end.
    pub wraps_sums: bool,
    /// `aggregate.max.num.unique.values`: `UniqValueCount` stops at one more than this.
    pub unique_values_max: Option<u64>,
}

impl Default for Aggregate {
    fn default() -> Self {
        Self {
            separator: b'\t',
            wraps_sums: false,
            unique_values_max: None,
        }
    }
}

/// The start of `text` in quotes, for a message.
fn quote(text: &[u8]) -> String {
    const SHOWN_BYTES: usize = 200;
    let more = if text.len() > SHOWN_BYTES { "…" } else { "" };
    let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
    let printable = |letter: char| match letter {
        _ if letter.is_control() && letter != '\t' => letter.escape_default().to_string(),
        _ => letter.to_string(),
    };
    format!(
        "`{}{more}`",
        shown.chars().map(printable).collect::<String>()
    )
}
