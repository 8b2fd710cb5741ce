//! A standard tool's command line, read in the manner of getopt.

#[derive(Default)]
pub struct Arguments<'a> {
    short: Vec<(char, &'a str)>,
    long: Vec<(&'a str, &'a str)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    /// `valued_short` and `valued_long` are the options whose value might be mistaken for more.
    pub fn parse(words: &'a [String], valued_short: &str, valued_long: &[&str]) -> Self {
        let mut parsed = Self::default();
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            if word == "--" {
                parsed.operands.extend(&mut words);
            } else if let Some(long) = word.strip_prefix("--") {
                parsed.long.push(long.split_once('=').unwrap_or_else(|| {
                    let value = valued_long.contains(&long).then(|| words.next());
                    (long, value.flatten().unwrap_or_default())
                }));
            } else if let Some(letters) =
                word.strip_prefix('-').filter(|letters| !letters.is_empty())
            {
                for (at, letter) in letters.char_indices() {
                    if valued_short.contains(letter) {
                        let attached = Some(&letters[at + 1..]).filter(|value| !value.is_empty());
                        parsed.short.push((
                            letter,
                            attached.or_else(|| words.next()).unwrap_or_default(),
                        ));
                        break;
                    }
                    parsed.short.push((letter, ""));
                }
            } else {
                parsed.operands.push(word);
            }
        }
        parsed
    }

    pub fn has(&self, letters: &str, long_prefixes: &[&str]) -> bool {
        self.short
            .iter()
            .any(|(letter, _)| letters.contains(*letter))
            || self
                .long
                .iter()
                .any(|(name, _)| long_prefixes.iter().any(|it| name.starts_with(it)))
    }

    /// The arguments of sed, and its program as for [`Arguments::scripts`].
    pub fn of_sed(words: &'a [String]) -> (Self, Option<String>) {
        let arguments = Self::parse(words, "efl", &["expression", "file"]);
        let program = arguments.scripts(['e', 'f'], ["expression", "file"]);
        (arguments, program)
    }

    /// The same for awk.
    pub fn of_awk(words: &'a [String]) -> (Self, Option<String>) {
        let valued_long = ["source", "file", "field-separator", "assign"];
        let arguments = Self::parse(words, "efFvW", &valued_long);
        let program = arguments.scripts(['e', 'f'], ["source", "file"]);
        (arguments, program)
    }

    /// The program text of sed or awk, given its options for text and for a file of it. `None`
    /// where it cannot be known, or where further files are read.
    fn scripts(&self, short: [char; 2], long: [&str; 2]) -> Option<String> {
        let values = |which: usize| {
            let short = self
                .short
                .iter()
                .filter(move |it| it.0 == short[which])
                .map(|it| it.1);
            short.chain(
                self.long
                    .iter()
                    .filter(move |it| it.0 == long[which])
                    .map(|it| it.1),
            )
        };
        let mut scripts: Vec<_> = values(0).map(str::to_owned).collect();
        for path in values(1) {
            std::fs::metadata(path)
                .ok()
                .filter(std::fs::Metadata::is_file)?;
            scripts.push(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned());
        }
        let mut operands = self.operands.iter();
        if scripts.is_empty() {
            scripts.push((*operands.next()?).to_owned());
        }
        let reads_only_stdin = operands.all(|operand| *operand == "-" || operand.contains('='));
        reads_only_stdin.then(|| scripts.join("\n"))
    }
}
