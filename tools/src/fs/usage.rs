//! `-du`, and sizes as Hadoop writes them.

use std::os::unix::ffi::OsStrExt;

use pipemill_engine::Result;

use super::commands::Call;
use super::item::Item;
use super::shell::Shell;

pub fn du(shell: &Shell, call: &Call) -> Result<()> {
    let mut rows = Vec::new();
    let mut add = |item: &Item| {
        let usage = item.usage()?;
        let sizes = [usage.size_bytes, usage.stored_bytes].map(|size| size_text(size, call));
        rows.push((sizes, item.shown.clone()));
        Ok(())
    };
    shell.each(&shell.expand(&call.paths()), |item| {
        if !item.is_folder() || call.has("-s") {
            return add(item);
        }
        shell.each(&item.children()?, &mut add);
        Ok(())
    });
    if call.has("-v") && !rows.is_empty() {
        let heading = ["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS"];
        rows.insert(0, (heading.map(String::from), "FULL_PATH_NAME".into()));
    }
    let width = |column: usize| rows.iter().map(|row| row.0[column].len()).max();
    let [size_width, stored_width] = [0, 1].map(|column| width(column).unwrap_or(0));
    let mut text = Vec::new();
    for ([size, stored], name) in &rows {
        text.extend(format!("{size:size_width$}  {stored:stored_width$}  ").bytes());
        text.extend(name.as_bytes());
        text.push(b'\n');
    }
    shell.print(&text)
}

pub fn size_text(size_bytes: u64, call: &Call) -> String {
    match call.has("-h") {
        true => short_size(size_bytes),
        false => size_bytes.to_string(),
    }
}

/// A whole number of units has no decimal. Any other has one, with halves rounded up.
fn short_size(size_bytes: u64) -> String {
    if size_bytes < 1024 {
        return size_bytes.to_string();
    }
    let power = size_bytes.ilog2() / 10;
    let unit = |power: u32| char::from(b" KMGTPE"[power as usize]);
    if size_bytes.trailing_zeros() >= 10 * power {
        return format!("{} {}", size_bytes >> (10 * power), unit(power));
    }
    match ((u128::from(size_bytes) * 20) >> (10 * power)).div_ceil(2) {
        10240.. => format!("1.0 {}", unit(power + 1)),
        tenths => format!("{}.{} {}", tenths / 10, tenths % 10, unit(power)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_sizes_round_as_in_java() {
        for (size_bytes, expected) in [
            (1023, "1023"),
            (1024, "1 K"),
            (1025, "1.0 K"),
            (1280, "1.3 K"),
            ((1 << 20) - 1, "1.0 M"),
            (3 << 40, "3 T"),
            (u64::MAX, "16.0 E"),
        ] {
            assert_eq!(short_size(size_bytes), expected);
        }
    }
}
