//! Man pages and completions, as `man` and the shells take them.

use crate::support::Sandbox;

#[test]
fn bash_completes_commands_options_and_values() {
    let script = "source <(pipemill generate completions bash)
        offer() {
            COMP_WORDS=(pipemill \"$@\") COMP_CWORD=$#
            _pipemill pipemill \"${@: -1}\" \"${COMP_WORDS[$# - 1]}\"
            echo \"${COMPREPLY[@]}\"
        }
        offer dec; offer run --chunk; offer compress --codec z; offer streaming -numR; offer fs -getm";
    Sandbox::new()
        .bash(script)
        .prints("decompress\n--chunk-size\nzstd\n-numReduceTasks\n-getmerge\n");
}

#[test]
#[ignore = "needs zsh and fish"]
fn zsh_and_fish_load_their_completions() {
    let script = "pipemill generate completions zsh > _pipemill
        zsh -fc 'autoload compinit; compinit -D; source ./_pipemill; echo $_comps[pipemill]'
        HOME=$PWD fish -c 'pipemill generate completions fish | source
            complete -C \"pipemill streaming -numR\"; complete -C \"pipemill run --chunk\"' | cut -f1";
    Sandbox::new()
        .bash(script)
        .prints("_pipemill\n-numReduceTasks\n--chunk-size\n");
}

#[test]
#[ignore = "needs man"]
fn each_command_has_a_man_page_with_its_options_and_examples() {
    let sandbox = Sandbox::new();
    sandbox.bash("pipemill generate man pages").succeeds();
    let cases = [
        ("pipemill", "pipemill-bench(1)"),
        ("pipemill-streaming", "-numReduceTasks N"),
        ("pipemill-run", "--chunk-size"),
        ("pipemill-compress", " pipemill compress -r --rm"),
    ];
    for (page, text) in cases {
        let ran = sandbox.bash(&format!("MANWIDTH=200 man --warnings -l pages/{page}.1"));
        assert!(
            String::from_utf8_lossy(ran.succeeds()).contains(text),
            "{page}"
        );
        assert_eq!(ran.stderr(), "");
    }
}

#[test]
fn all_help_opens_with_examples() {
    let sandbox = Sandbox::new();
    for command in [
        "",
        "compress",
        "decompress",
        "cat",
        "test",
        "run",
        "bench",
        "streaming",
        "fs",
    ] {
        for words in [format!("{command} --help"), format!("help {command}")] {
            let ran = sandbox.bash(&format!("pipemill {words}"));
            let help = String::from_utf8_lossy(ran.succeeds());
            let mut opening = help.lines().take(12);
            assert!(opening.any(|line| line.starts_with("Example")), "{words}");
        }
    }
}
