//! `-ls`.

use std::cmp::Reverse;
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use chrono::{DateTime, Local};
use pipemill_engine::Result;
use pipemill_engine::storage::{Entry, Kind};

use super::attributes::{mode, owners};
use super::commands::Call;
use super::item::Item;
use super::shell::Shell;
use super::usage::size_text;

/// Hadoop's `-R` looks this far ahead to choose the widths of its columns.
const GROUP_LENGTH: usize = 100;

struct Lister<'a> {
    shell: &'a Shell,
    call: &'a Call,
    /// Of replication, owner, group and size. They only ever grow.
    widths: [usize; 4],
    /// Lines that are still to be printed.
    text: Vec<u8>,
}

pub fn ls(shell: &Shell, call: &Call) -> Result<()> {
    let mut lister = Lister {
        shell,
        call,
        widths: [3, 0, 0, 10],
        text: Vec::new(),
    };
    shell.each(&shell.expand(&call.paths()), |item| {
        match item.is_folder() && !call.has("-d") {
            true => lister.folder(item)?,
            false => lister.group(std::slice::from_ref(item), false)?,
        }
        lister.flush()
    });
    Ok(())
}

impl Lister<'_> {
    fn flush(&mut self) -> Result<()> {
        self.shell.print(&std::mem::take(&mut self.text))
    }

    fn folder(&mut self, folder: &Item) -> Result<()> {
        let call = self.call;
        let mut items = folder.children()?;
        if call.has("-R") {
            let is_whole = ["-t", "-S", "-r"].iter().any(|flag| call.has(flag));
            let mut groups = items.chunks(if is_whole { usize::MAX } else { GROUP_LENGTH });
            return groups.try_for_each(|group| self.group(group, true));
        }
        if !items.is_empty() && !call.has("-C") {
            self.text
                .extend(format!("Found {} items\n", items.len()).bytes());
        }
        let rank = |item: &Item| match item.entry.as_ref() {
            Some(entry) if call.has("-t") => Some(self.time(entry).timestamp_millis()),
            Some(entry) if call.has("-S") => Some(entry.size_bytes as i64),
            _ => None,
        };
        match (call.has("-r"), call.has("-t") || call.has("-S")) {
            (false, _) => items.sort_by_cached_key(|item| Reverse(rank(item))),
            (true, true) => items.sort_by_cached_key(rank),
            (true, false) => items.reverse(),
        }
        self.group(&items, false)
    }

    fn group(&mut self, items: &[Item], enters_folders: bool) -> Result<()> {
        let entries = items.iter().map(Item::found);
        let entries = entries.collect::<Result<Vec<_>>>()?;
        for entry in &entries {
            let size = entry.size_bytes.to_string();
            let [owner, group] = owners(entry);
            let cells = [replication(entry), owner, group, size];
            for (width, cell) in self.widths.iter_mut().zip(cells) {
                *width = cell.chars().count().max(*width);
            }
        }
        for (item, entry) in items.iter().zip(entries) {
            self.line(item, entry);
            if enters_folders && item.is_folder() {
                self.flush()?;
                self.shell.attempt(|| self.folder(item));
            }
        }
        Ok(())
    }

    fn line(&mut self, item: &Item, entry: &Entry) {
        let is_long = !self.call.has("-C");
        if is_long {
            let kind = if item.is_folder() { 'd' } else { '-' };
            let (replication, [owner, group]) = (replication(entry), owners(entry));
            let [replication_width, owner_width, group_width, size_width] = self.widths;
            let columns = format!(
                "{kind}{} {replication:>replication_width$} {owner:owner_width$} {group:group_width$} {:>size_width$} {} ",
                mode_text(mode(entry)),
                size_text(entry.size_bytes, self.call),
                self.time(entry).format("%F %R"),
            );
            self.text.extend(columns.bytes());
        }
        if is_long && self.call.has("-q") {
            let printable = item.shown.to_string_lossy().replace(char::is_control, "?");
            self.text.extend(printable.bytes());
        } else {
            self.text.extend(item.shown.as_bytes());
        }
        self.text.push(b'\n');
    }

    /// A time that the calendar cannot hold is shown as the epoch.
    fn time(&self, entry: &Entry) -> DateTime<Local> {
        let time = match self.call.has("-u") {
            true => entry.accessed(),
            false => entry.modified,
        };
        let millis = match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => after.as_millis() as i64,
            Err(before) => (before.duration().as_millis() as i64).wrapping_neg(),
        };
        DateTime::from_timestamp_millis(millis)
            .unwrap_or_default()
            .into()
    }
}

fn replication(entry: &Entry) -> String {
    match entry.kind {
        Kind::Folder => "-".into(),
        _ => entry.replication().unwrap_or(1).to_string(),
    }
}

/// Hadoop knows the sticky bit, but not setuid or setgid.
fn mode_text(mode: u32) -> String {
    let letter = |(index, letter): (usize, char)| match (
        mode & (0o400 >> index) != 0,
        index == 8 && mode & 0o1000 != 0,
    ) {
        (true, true) => 't',
        (false, true) => 'T',
        (true, false) => letter,
        (false, false) => '-',
    };
    "rwxrwxrwx".char_indices().map(letter).collect()
}
