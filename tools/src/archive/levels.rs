//! bzip2's `-1` to `-9`, `--fast` and `--best`, of which the last counts.

use std::ffi::OsString;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

const DIGITS: [&str; 9] = ["1", "2", "3", "4", "5", "6", "7", "8", "9"];

pub struct LevelFlags(pub Option<u32>);

impl Args for LevelFlags {
    fn augment_args(command: Command) -> Command {
        command.args(DIGITS.map(|digit| {
            let flag = Arg::new(digit)
                .short(digit.chars().next())
                .action(ArgAction::SetTrue);
            match digit {
                "1" => flag.long("fast").help("Level 1; likewise -2 to -8"),
                "9" => flag.long("best").help("Level 9"),
                _ => flag.hide(true),
            }
            .help_heading("Compression")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for LevelFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_given = |digit: &&str| matches.value_source(digit) == Some(ValueSource::CommandLine);
        let last = DIGITS
            .into_iter()
            .filter(is_given)
            .max_by_key(|digit| matches.index_of(digit));
        Ok(Self(last.and_then(|digit| digit.parse().ok())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// Turns zstd's `-19`, which would be read as `-1 -9`, into `--level=19`.
pub fn spell_out_long_levels(arguments: &mut [OsString]) {
    for argument in arguments
        .iter_mut()
        .take_while(|argument| *argument != "--")
    {
        if let [b'-', b'1' | b'2', b'0'..=b'9'] = argument.as_encoded_bytes() {
            *argument = format!("--level={}", &argument.to_string_lossy()[1..]).into();
        }
    }
}
