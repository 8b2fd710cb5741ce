//! What a file's result is called. The rules are bzip2's, extended to the other codecs.

use std::path::{Path, PathBuf};

use pipemill_codecs::Codec;

use super::{PerFile, PerFileTarget, is_verbatim};
use crate::input::{Input, split_suffix};

pub const NOT_COMPRESSED: &str = "is not compressed";
pub const COMPRESSED: &str = "is already compressed";

/// Archives that no codec of ours reads, and that a walk leaves alone.
const FOREIGN_SUFFIXES: [&str; 9] = ["7z", "br", "jar", "lz", "lzma", "lzo", "rar", "Z", "zip"];

/// Whether the suffix of `path` is one of `codec`'s, such as `.tbz2` for bzip2.
pub fn is_named_for(path: &Path, codec: Codec) -> bool {
    split_suffix(path).is_some_and(|(named, _)| named.suffix() == codec.suffix())
}

/// Where the result for `input` goes, or why there is none. `codec` is the one written.
pub fn target(
    input: &Input,
    codec: Option<Codec>,
    options: &PerFile,
) -> Result<PathBuf, &'static str> {
    let is_found = input.found_as.is_some();
    let path = match (&options.target, &input.found_as) {
        (PerFileTarget::Under(root), Some(below)) => root.join(below),
        (PerFileTarget::Under(root), None) => root.join(input.path.file_name().unwrap_or_default()),
        _ => input.path.clone(),
    };
    let plain = split_suffix(&path).map(|(_, plain)| plain);
    let Some(codec) = codec else {
        let guess = || (!is_found).then(|| path.with_added_extension("out"));
        return plain.or_else(guess).ok_or(NOT_COMPRESSED);
    };
    let is_foreign = |suffix| FOREIGN_SUFFIXES.iter().any(|foreign| suffix == *foreign);
    let is_own = is_named_for(&path, codec);
    let stem = match plain {
        None if is_found && path.extension().is_some_and(is_foreign) => return Err(COMPRESSED),
        None => path,
        Some(_) if is_own && options.target == PerFileTarget::Beside => return Err(COMPRESSED),
        Some(plain) if !is_verbatim(input) => plain,
        Some(_) if options.nests_codecs && !is_found && !is_own => path,
        Some(_) => return Err(COMPRESSED),
    };
    Ok(stem.with_added_extension(codec.suffix()))
}
