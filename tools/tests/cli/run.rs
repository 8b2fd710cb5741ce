//! `run` gives what the shell pipeline gives.

use crate::support::{Sandbox, assert_same, bunzip2, log_lines};

#[test]
fn output_equals_the_pipeline_down_every_path() {
    let sandbox = Sandbox::new();
    sandbox
        .write("logs/a", log_lines(1, 2_500_000))
        .write("logs/b", "")
        .write("logs/c", log_lines(2, 9000));
    let settings = [
        "",
        "-j 1",
        "-j 7 --chunk-size 100k",
        "--reader pread",
        "--memory 32M",
        "--whole-files",
        "--pack-files",
        "--pack-files --chunk-size 1M",
    ];
    for mapper in ["cat", "cat -", "grep ERROR | cut -f2"] {
        let expected = sandbox.bash(&format!("cat logs/* | {mapper}"));
        for setting in settings {
            let run = format!("pipemill run -m '{mapper}' {setting}");
            sandbox
                .bash(&format!("{run} logs"))
                .prints(expected.succeeds());
            sandbox
                .bash(&format!("cat logs/* | {run}"))
                .prints(expected.succeeds());
        }
        let run = format!("pipemill run -m '{mapper}' -f -o");
        sandbox
            .bash(&format!(
                "{run} out.bz2 'logs/*'; {run} parts/ logs; cat parts/part-*"
            ))
            .prints(expected.succeeds());
        assert_same(&bunzip2(&sandbox.read("out.bz2")), expected.succeeds());
    }
    assert_eq!(
        sandbox.names("parts"),
        ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
    );
    assert_eq!(sandbox.names("."), ["logs", "out.bz2", "parts"]);
}
