//! The commands in the `console` blocks of the README and the manual print what is shown there.

use std::path::Path;

use crate::support::Sandbox;

/// Each command of `page`, and the output under it.
fn examples(page: &str) -> Vec<(String, String)> {
    let blocks = page
        .split("```console\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let mut examples = Vec::<(String, String)>::new();
    for line in blocks.flat_map(|block| block.split_inclusive('\n')) {
        match (line.strip_prefix("$ "), examples.last_mut()) {
            (Some(command), _) => examples.push((command.into(), String::new())),
            (None, Some((command, _))) if command.ends_with("\\\n") => *command += line,
            (None, last) => last.unwrap().1 += line,
        }
    }
    examples
}

#[test]
fn each_page_works_in_a_checkout() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let manual = root
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut count = 0;
    for path in manual.chain([root.join("README.md")]) {
        let sandbox = Sandbox::new();
        std::os::unix::fs::symlink(root.join("examples"), sandbox.path("examples")).unwrap();
        for (command, shown) in examples(&std::fs::read_to_string(&path).unwrap()) {
            let command = command.replace("cargo run --release --bin pipemill --", "pipemill");
            let ran = sandbox.bash(&format!("set +o pipefail; {command}"));
            assert_eq!(
                String::from_utf8_lossy(ran.succeeds()),
                shown,
                "{}: {command}",
                path.display()
            );
            count += 1;
        }
    }
    assert!(count > 15);
}
