//! `-cat`, `-text` and `-getmerge`, which join files.

use pipemill_codecs::Bytes;
use pipemill_engine::{Error, Input, Joining, Output, Result, Target};

use super::commands::Call;
use super::item::{Item, Problem};
use super::shell::Shell;

pub fn cat(shell: &Shell, call: &Call) -> Result<()> {
    print(shell, call, false)
}

pub fn text(shell: &Shell, call: &Call) -> Result<()> {
    print(shell, call, true)
}

fn print(shell: &Shell, call: &Call, is_text: bool) -> Result<()> {
    let items = shell.expand(&call.operands);
    let inputs = items.iter().filter_map(|item| shell.note(item.input()));
    let inputs: Vec<_> = inputs.collect();
    let joining = Joining {
        is_text,
        ..Joining::default()
    };
    let go_on = |error| {
        shell.note::<()>(Err(error));
        Ok(())
    };
    let transfer = shell.transfer(None)?;
    transfer.join(&inputs, &joining, &Output::default(), go_on)
}

/// The result replaces any file of its name, but only once every source is in it.
pub fn getmerge(shell: &Shell, call: &Call) -> Result<()> {
    let (sources, target) = call.sources_and_target();
    let target = shell.names.local(target)?;
    if target.is_folder() {
        return Err(Problem::IsFolder.at(&target.shown));
    }
    let mut inputs = Vec::new();
    shell.each(&shell.expand(sources), |item| {
        inputs.extend(files_of(item)?);
        Ok(())
    });
    if shell.has_failed() {
        return Ok(());
    }
    inputs.retain(|input| input.size_bytes() != Some(0) || !call.has("-skip-empty-file"));
    let joining = Joining {
        is_text: false,
        separator: Bytes::from_static(if call.has("-nl") { b"\n" } else { b"" }),
    };
    let output = Output {
        target: Target::File(target.path.clone()),
        encoding: None,
        may_replace: true,
    };
    let transfer = shell.transfer(None)?;
    shell.writing(|| transfer.join(&inputs, &joining, &output, Err::<(), Error>))?;
    target.drop_checksums()
}

/// A file, or those directly in a folder.
fn files_of(item: &Item) -> Result<Vec<Input>> {
    if !item.is_folder() {
        return Ok(vec![item.input()?]);
    }
    let children = item.children()?;
    let files = children.iter().filter(|child| !child.is_folder());
    let input = |file: &Item| file.check_not_special().and_then(|()| file.input());
    files.map(input).collect()
}
