//! The table of options, which the parser, `-help` and the migration page all read.

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Opt {
    Input,
    Output,
    Mapper,
    Combiner,
    Reducer,
    ReduceCount,
    Define,
    JobConf,
    Conf,
    CommandEnv,
    File,
    Files,
    Archives,
    CacheFile,
    CacheArchive,
    InputFormat,
    InputReader,
    OutputFormat,
    Partitioner,
    Io,
    LazyOutput,
    FileSystem,
    Background,
    Verbose,
    Help,
    Info,
    /// Accepted, with no effect.
    Ignored,
}

/// What follows an option's name.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Nothing,
    One(&'static str),
    /// One, which may be joined to the name by `=`, as with all of Hadoop's generic options.
    Generic(&'static str),
    /// Every word up to the next option.
    Many(&'static str),
}

pub struct Definition {
    pub name: &'static str,
    pub opt: Opt,
    pub takes: Takes,
    pub about: &'static str,
}

macro_rules! options {
    ($($name:literal $opt:ident $takes:ident $(($value:literal))? $about:literal;)*) => {
        pub const OPTIONS: &[Definition] = &[
            $(Definition { name: $name, opt: Opt::$opt, takes: Takes::$takes $(($value))?, about: $about }),*
        ];
    };
}

options! {
    "input" Input Many("PATH") "Files, folders and globs; commas part several";
    "output" Output One("DIR") "The folder to create";
    "mapper" Mapper One("COMMAND") "A program or a built-in class; no shell is involved";
    "combiner" Combiner One("COMMAND") "The same, for each map's sorted output";
    "reducer" Reducer One("COMMAND") "The same, or aggregate, or NONE for a map-only job";
    "numReduceTasks" ReduceCount One("N") "How many reducers and parts; 0 makes the job map-only";
    "D" Define Generic("NAME=VALUE") "Sets a property";
    "jobconf" JobConf One("NAME=VALUE") "Sets a property, over -D";
    "conf" Conf Generic("FILE") "Reads properties from an XML file";
    "additionalconfspec" Conf One("FILE") "The old form of -conf";
    "cmdenv" CommandEnv One("NAME=VALUE") "Sets a variable for the programs";
    "file" File Many("PATH") "Ships files or folders to each task's folder";
    "files" Files Generic("URI[#LINK],…") "The same, perhaps under another name";
    "archives" Archives Generic("URI[#LINK],…") "Ships tar, tar.gz, tgz, zip or jar files, unpacked once";
    "cacheFile" CacheFile Many("URI#LINK") "The old form of -files";
    "cacheArchive" CacheArchive Many("URI#LINK") "The old form of -archives";
    "inputformat" InputFormat One("CLASS") "How the input becomes records";
    "inputreader" InputReader One("CLASS,NAME=VALUE,…") "StreamXmlRecordReader,begin=TEXT,end=TEXT reads XML";
    "outputformat" OutputFormat One("CLASS") "How records become parts";
    "partitioner" Partitioner One("CLASS") "Which keys go to which reducer";
    "io" Io One("MODE") "text, keyonlytext, rawbytes or typedbytes, on every pipe";
    "lazyOutput" LazyOutput Nothing "Leaves out empty parts";
    "fs" FileSystem Generic("URI") "The file system of paths that name none";
    "dfs" FileSystem One("URI") "The old form of -fs";
    "background" Background Nothing "As under the local runner: waits, but exits 0 even if the job fails";
    "verbose" Verbose Nothing "Prints the job's properties";
    "help" Help Nothing "Prints the options";
    "h" Help Nothing "The same";
    "info" Info Nothing "Prints the properties, the classes and the differences from Hadoop too";
    "jt" Ignored Generic("ADDRESS") "The cluster's address";
    "libjars" Ignored Generic("JAR,…") "A Java class path";
    "tokenCacheFile" Ignored Generic("FILE") "A cluster's credentials";
    "mapdebug" Ignored One("COMMAND") "Hadoop never runs it either";
    "reducedebug" Ignored One("COMMAND") "Hadoop never runs it either";
    "debug" Ignored Nothing "Keeps a job's jar";
}
