//! The counters at the end of a job, laid out as Hadoop does, since scripts parse them.

use pipemill_engine::hadoop::Prepared;
use pipemill_engine::{Control, Observer, Role, Target};

use crate::console::Console;
use crate::recovery;
use crate::units::format_count;

type Group = (String, Vec<(String, i64)>);

pub fn report(prepared: &Prepared, hidden_count: u64, console: Console, control: &Control) {
    let map = &prepared.totals().of(Role::Mapper).tally;
    let (skipped_count, unclosed_count) = (map.skipped_lines.get(), map.unclosed_records.get());
    for (count, noun, cause) in [
        (skipped_count, "line", "for reaching line.maxlength"),
        (unclosed_count, "XML record", "for having no end"),
    ] {
        if count > 0 {
            console.warning(&format!("{} skipped {cause}", format_count(count, noun)));
        }
    }
    let left_out = [
        ("Hidden names skipped", hidden_count),
        ("Bad lines skipped", control.counters.bad_lines.get()),
        ("Long lines skipped", skipped_count),
        ("Unclosed XML records skipped", unclosed_count),
    ];
    let mut groups = groups(prepared, control);
    groups.push(group(
        "pipemill",
        left_out.into_iter().filter(|(_, count)| *count > 0),
    ));
    groups.retain(|(_, counters)| !counters.is_empty());

    let mut text = format!(
        "Counters: {}",
        groups
            .iter()
            .map(|(_, counters)| counters.len())
            .sum::<usize>()
    );
    for (group, counters) in groups {
        text += &format!("\n\t{group}");
        text.extend(
            counters
                .iter()
                .map(|(name, amount)| format!("\n\t\t{name}={amount}")),
        );
    }
    console.summary(
        &format_count(prepared.job.inputs.len() as u64, "input"),
        &control.counters,
        &recovery::remarks(prepared.job.bad_lines.as_ref(), &control.counters),
    );
    console.note(text);
}

fn group<'a>(name: &str, counters: impl IntoIterator<Item = (&'a str, u64)>) -> Group {
    (
        name.to_owned(),
        counters
            .into_iter()
            .map(|(name, amount)| (name.to_owned(), amount as i64))
            .collect(),
    )
}

fn groups(prepared: &Prepared, control: &Control) -> Vec<Group> {
    let (totals, engine) = (prepared.totals(), &control.counters);
    let [map, reduce] = [Role::Mapper, Role::Reducer].map(|role| totals.of(role));
    let (read_bytes, written_bytes) = (
        map.tally.read_bytes.get(),
        part_bytes(&prepared.job.output.target),
    );
    let attempts = [
        ("Failed map tasks", map.failed_attempts.get()),
        ("Failed reduce tasks", reduce.failed_attempts.get()),
        ("Launched map tasks", map.launched_attempts.get()),
        ("Launched reduce tasks", reduce.launched_attempts.get()),
    ];
    let mut records = vec![
        ("Map input records", map.tally.input_records.get()),
        ("Map output records", map.tally.output_records.get()),
    ];
    if let Some(sort) = &prepared.job.reduce {
        let shuffled_count = engine.map_tasks.get() * sort.partition_count as u64;
        records.extend([
            (
                "Map output bytes",
                map.tally.mapped_bytes.get() + reduce.tally.mapped_bytes.get(),
            ),
            ("Combine input records", engine.combine_input_records.get()),
            (
                "Combine output records",
                engine.combine_output_records.get(),
            ),
            (
                "Reduce input groups",
                engine.reduce_input_groups.get() + reduce.tally.input_groups.get(),
            ),
            ("Reduce input records", engine.reduce_input_records.get()),
            ("Reduce output records", reduce.tally.output_records.get()),
            ("Shuffled Maps ", shuffled_count),
            ("Merged Map outputs", shuffled_count),
        ]);
    }
    let mut groups = vec![
        group(
            "File System Counters",
            [
                ("FILE: Number of bytes read", read_bytes),
                (
                    "FILE: Number of bytes written",
                    written_bytes + engine.spilled_bytes.get(),
                ),
            ],
        ),
        group(
            "Job Counters ",
            attempts.into_iter().filter(|(_, count)| *count > 0),
        ),
        group("Map-Reduce Framework", records),
    ];
    groups.extend(
        totals
            .user_counters()
            .into_iter()
            .map(|(name, counters)| (name, Vec::from_iter(counters))),
    );
    groups.push(group(
        "File Input Format Counters ",
        [("Bytes Read", read_bytes)],
    ));
    groups.push(group(
        "File Output Format Counters ",
        [("Bytes Written", written_bytes)],
    ));
    groups
}

/// The engine's own count includes what failed attempts wrote.
fn part_bytes(target: &Target) -> u64 {
    let Target::Folder(folder) = target else {
        return 0;
    };
    let entries = folder.path.read_dir().into_iter().flatten().flatten();
    let parts = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"part-"));
    parts
        .filter_map(|part| Some(part.metadata().ok()?.len()))
        .sum()
}
