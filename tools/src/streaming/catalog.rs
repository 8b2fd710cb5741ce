//! The one table of properties. A job reads its defaults from it, and the migration page is made of it.

use Old::{Absent, Wins, Yields};

pub struct Property {
    pub name: &'static str,
    pub old: Old,
    /// Empty where there is none.
    pub default: &'static str,
    pub about: &'static str,
}

/// A property's Hadoop 1 name, and what it does where the command line sets both. In Hadoop that
/// follows from the order of a hash table, and these were found by running it.
#[derive(Clone, Copy)]
pub enum Old {
    Absent,
    Yields(&'static str),
    Wins(&'static str),
}

impl Property {
    pub fn old_name(&self) -> Option<&'static str> {
        match self.old {
            Absent => None,
            Yields(name) | Wins(name) => Some(name),
        }
    }
}

/// The property that has `name` as either of its names.
pub fn find(name: &str) -> Option<&'static Property> {
    let mut all = SECTIONS.iter().flat_map(|section| section.1);
    all.find(|property| property.name == name || property.old_name() == Some(name))
}

/// Each row is a constant's name if the job reads it, the two names, the default and the meaning.
macro_rules! sections {
    ($($title:literal { $($($constant:ident)? $name:literal $old:expr, $default:literal $about:literal;)* })*) => {
        $($(sections!(@constant $($constant)? Property { name: $name, old: $old, default: $default, about: $about });)*)*
        pub const SECTIONS: &[(&str, &[Property])] = &[
            $(($title, &[$(Property { name: $name, old: $old, default: $default, about: $about }),*])),*
        ];
    };
    (@constant Property $fields:tt) => {};
    (@constant $constant:ident Property $fields:tt) => {
        pub const $constant: Property = Property $fields;
    };
}

sections! {
    "pipemill's own" {
        JOBS "pipemill.jobs" Absent, "" "How many tasks and blocks to work on at once; by default the CPUs allowed";
        MEMORY "pipemill.memory" Absent, "" "pipemill's own memory, such as `2G`; by default a third of RAM or of the cgroup's limit";
        TMP_DIR "pipemill.tmp-dir" Absent, "" "Where task folders, shipped files and spills go; by default `$TMPDIR` or `/var/tmp`";
        READER "pipemill.reader" Absent, "auto" "`auto`, `uring` or `pread`";
        QUIET "pipemill.quiet" Absent, "false" "Print errors only";
        REPORT "pipemill.report" Absent, "" "Write where the time went to this `.html` or `.json` file";
        SINGLE_STREAM "pipemill.single-stream" Absent, "false" "Write each compressed part as one stream, for readers that stop after the first";
        RESUME "pipemill.resume" Absent, "false" "`true` or `force`, as `--resume` in [Long jobs](long-jobs.md)";
        FIND_BAD "pipemill.find-bad" Absent, "false" "`true` names the line that makes a mapper fail; `START-END:PATH` searches one split, and writes nothing";
        SKIP_BAD "pipemill.skip-bad" Absent, "" "Set such lines aside in this file, and finish the job";
        MAX_BAD "pipemill.max-bad" Absent, "100" "How many lines may be set aside";
        MOUNT "pipemill.mount" Absent, "" "`PREFIX=PATH,…` maps URIs such as `afs://name` onto local paths";
        ON "pipemill.on" Absent, "local" "`hadoop` submits the job to YARN, as in [On a cluster](cluster.md)";
        TASK_SIZE "pipemill.task-size" Absent, "" "There, about how much input each task gets; by default `256M`";
        STAGING "pipemill.staging" Absent, "" "There, a folder for the job's temporary files; by default your home on HDFS";
        DRY_RUN "pipemill.dry-run" Absent, "false" "Print what would be submitted, and change nothing";
        EXACT "pipemill.hadoop.exact" Absent, "false" "Turns off differences 1 and 2, so that outputs can be compared with `cmp`";
    }
    "Input" {
        DEFAULT_FS "fs.defaultFS" Wins("fs.default.name"), "file:///" "The file system of paths that name none, also read from `HADOOP_CONF_DIR`; any but `file:`, HDFS and S3 needs `pipemill.mount`";
        BLOCK_SIZE "fs.local.block.size" Absent, "33554432" "The usual size of a split, except on HDFS, where it is the file's block size";
        MAPS "mapreduce.job.maps" Yields("mapred.map.tasks"), "1" "Splits shrink until there are this many";
        SPLIT_MIN "mapreduce.input.fileinputformat.split.minsize" Wins("mapred.min.split.size"), "0" "The least size of a split";
        SPLIT_MAX "mapreduce.input.fileinputformat.split.maxsize" Yields("mapred.max.split.size"), "" "The size of a combined split";
        RECURSIVE "mapreduce.input.fileinputformat.input.dir.recursive" Yields("mapred.input.dir.recursive"), "false" "Read subfolders";
        IGNORE_SUBFOLDERS "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs" Absent, "false" "Pass over subfolders";
        LINE_MAX "mapreduce.input.linerecordreader.line.maxlength" Wins("mapred.linerecordreader.maxlength"), "" "Skip and count lines this long, terminator included";
        DELIMITER "textinputformat.record.delimiter" Absent, "" "What ends a record, in place of LF, CRLF and CR";
        KEY_VALUE_SEPARATOR "mapreduce.input.keyvaluelinerecordreader.key.value.separator" Yields("key.value.separator.in.input.line"), "\t" "For `KeyValueTextInputFormat`";
        LINES_PER_MAP "mapreduce.input.lineinputformat.linespermap" Yields("mapred.line.input.format.linespermap"), "1" "For `NLineInputFormat`";
        READER_CLASS "stream.recordreader.class" Absent, "" "Set by `-inputreader`, as are the next three";
        XML_BEGIN "stream.recordreader.begin" Absent, "" "What begins an XML record";
        XML_END "stream.recordreader.end" Absent, "" "What ends it";
        XML_PATTERNS "stream.recordreader.slowmatch" Absent, "false" "The markers are regular expressions, and do not match in CDATA";
    }
    "Programs" {
        MAP_INPUT "stream.map.input" Absent, "text" "`text`, `keyonlytext`, `rawbytes` or `typedbytes`";
        MAP_OUTPUT "stream.map.output" Absent, "text" "The same";
        REDUCE_INPUT "stream.reduce.input" Absent, "text" "The same";
        REDUCE_OUTPUT "stream.reduce.output" Absent, "text" "The same";
        IGNORE_KEY "stream.map.input.ignoreKey" Absent, "" "The mapper reads values alone; by default true only for `TextInputFormat`";
        MAP_INPUT_SEPARATOR "stream.map.input.field.separator" Absent, "\t" "Between the key and the value that a mapper reads";
        MAP_OUTPUT_SEPARATOR "stream.map.output.field.separator" Absent, "\t" "Between the fields that it prints";
        MAP_KEY_FIELDS "stream.num.map.output.key.fields" Absent, "1" "How many of those make the key";
        REDUCE_INPUT_SEPARATOR "stream.reduce.input.field.separator" Absent, "\t" "Between the key and the value that a reducer reads";
        REDUCE_OUTPUT_SEPARATOR "stream.reduce.output.field.separator" Absent, "\t" "Between the fields that it prints";
        REDUCE_KEY_FIELDS "stream.num.reduce.output.key.fields" Absent, "1" "How many of those make the key";
        CHILD_ENV "mapred.child.env" Absent, "" "Variables for all programs, as `A=1,B=$B:x`";
        MAP_ENV "mapreduce.map.env" Yields("mapred.map.child.env"), "" "In its place, for mappers; `mapreduce.map.env.NAME` sets one";
        REDUCE_ENV "mapreduce.reduce.env" Yields("mapred.reduce.child.env"), "" "The same, for reducers";
        CACHE_FILES "mapreduce.job.cache.files" Yields("mapred.cache.files"), "" "As `-cacheFile`";
        CACHE_ARCHIVES "mapreduce.job.cache.archives" Yields("mapred.cache.archives"), "" "As `-cacheArchive`";
        REPORTER_PREFIX "stream.stderr.reporter.prefix" Absent, "reporter:" "What starts a counter or a status on standard error";
        TRUNCATE "stream.jobconf.truncate.limit" Absent, "-1" "How many characters of each property are exported";
    }
    "Failure" {
        EXIT_IS_FAILURE "stream.non.zero.exit.is.failure" Absent, "true" "Whether a program's exit status counts";
        MAP_ATTEMPTS "mapreduce.map.maxattempts" Wins("mapred.map.max.attempts"), "4" "How often a map is tried";
        REDUCE_ATTEMPTS "mapreduce.reduce.maxattempts" Wins("mapred.reduce.max.attempts"), "4" "How often a reduce is tried";
        MAP_FAILURES "mapreduce.map.failures.maxpercent" Yields("mapred.max.map.failures.percent"), "0" "The share of maps that may fail; each is reported, and adds no records";
        REDUCE_FAILURES "mapreduce.reduce.failures.maxpercent" Wins("mapred.max.reduce.failures.percent"), "0" "The same, for reduces";
        TIMEOUT "mapreduce.task.timeout" Yields("mapred.task.timeout"), "600000" "Milliseconds that a program may neither read nor write; 0 is no limit";
    }
    "Sorting and built-in classes" {
        REDUCES "mapreduce.job.reduces" Yields("mapred.reduce.tasks"), "1" "As `-numReduceTasks`";
        MAPPER_CLASS "mapred.mapper.class" Absent, "" "As `-mapper` with a class";
        COMBINER_CLASS "mapred.combiner.class" Absent, "" "As `-combiner` with a class";
        REDUCER_CLASS "mapred.reducer.class" Absent, "" "As `-reducer` with a class";
        PARTITIONER_CLASS "mapred.partitioner.class" Absent, "" "As `-partitioner`";
        KEY_SEPARATOR "mapreduce.map.output.key.field.separator" Yields("map.output.key.field.separator"), "\t" "Between a key's fields, for the key-field classes";
        PARTITION_OPTIONS "mapreduce.partition.keypartitioner.options" Wins("mapred.text.key.partitioner.options"), "" "Such as `-k1,2`, for `KeyFieldBasedPartitioner`";
        PARTITION_FIELDS "num.key.fields.for.partition" Absent, "" "N stands for `-k1,N` there";
        CUT_POINTS "mapreduce.totalorderpartitioner.path" Absent, "_partition.lst" "The SequenceFile of keys for `TotalOrderPartitioner`";
        COMPARATOR "mapreduce.job.output.key.comparator.class" Wins("mapred.output.key.comparator.class"), "" "The order of keys";
        COMPARATOR_OPTIONS "mapreduce.partition.keycomparator.options" Wins("mapred.text.key.comparator.options"), "" "Such as `-k2,2nr`, for `KeyFieldBasedComparator`";
        GROUPING "mapreduce.job.output.group.comparator.class" Wins("mapred.output.value.groupfn.class"), "" "A built-in comparator changes nothing here, as in Hadoop";
        MAP_KEY_CLASS "mapreduce.map.output.key.class" Yields("mapred.mapoutput.key.class"), "" "What a built-in mapper's keys must be; by default the output's class";
        MAP_VALUE_CLASS "mapreduce.map.output.value.class" Yields("mapred.mapoutput.value.class"), "" "The same, for its values";
        UNIQUE_MAX "aggregate.max.num.unique.values" Absent, "" "`UniqValueCount` stops at one more than this";
        SELECTION_SEPARATOR "mapreduce.fieldsel.data.field.separator" Wins("mapred.data.field.separator"), "\t" "For `FieldSelectionMapReduce`; a regular expression";
        MAP_SELECTION "mapreduce.fieldsel.map.output.key.value.fields.spec" Yields("map.output.key.value.fields.spec"), "0-:" "Its `KEYS:VALUES` as a mapper";
        REDUCE_SELECTION "mapreduce.fieldsel.reduce.output.key.value.fields.spec" Yields("reduce.output.key.value.fields.spec"), "0-:" "The same, as a reducer";
    }
    "Output" {
        OUTPUT_SEPARATOR "mapreduce.output.textoutputformat.separator" Wins("mapred.textoutputformat.separator"), "\t" "Between key and value";
        COMPRESS "mapreduce.output.fileoutputformat.compress" Wins("mapred.output.compress"), "false" "Compress the parts";
        CODEC "mapreduce.output.fileoutputformat.compress.codec" Yields("mapred.output.compression.codec"), "org.apache.hadoop.io.compress.DefaultCodec" "With which codec";
        ZLIB_LEVEL "zlib.compress.level" Absent, "DEFAULT_COMPRESSION" "Or `BEST_SPEED`, `TWO` to `EIGHT`, `BEST_COMPRESSION`";
        BZIP2_LEVEL "bzip2.compress.blocksize" Absent, "9" "bzip2's level";
        ZSTD_LEVEL "io.compression.codec.zstd.level" Absent, "3" "zstd's level";
        COMPRESSION_TYPE "mapreduce.output.fileoutputformat.compress.type" Wins("mapred.output.compression.type"), "RECORD" "Or `BLOCK` or `NONE`; for SequenceFiles only";
        SEQUENCE_BLOCK "io.seqfile.compress.blocksize" Absent, "1000000" "The size of a `BLOCK`";
        KEY_CLASS "mapreduce.job.output.key.class" Yields("mapred.output.key.class"), "org.apache.hadoop.io.LongWritable" "What a SequenceFile's keys must be, unless a program prints them";
        VALUE_CLASS "mapreduce.job.output.value.class" Yields("mapred.output.value.class"), "org.apache.hadoop.io.Text" "The same, for its values";
        MARK_SUCCESS "mapreduce.fileoutputcommitter.marksuccessfuljobs" Absent, "true" "Write `_SUCCESS`";
    }
    "Accepted and exported, with no effect" {
        "mapreduce.job.name" Yields("mapred.job.name"), "" "A cluster's";
        "mapreduce.job.queuename" Yields("mapred.job.queue.name"), "" "A cluster's";
        "mapreduce.job.priority" Yields("mapred.job.priority"), "" "A cluster's";
        "mapreduce.jobtracker.address" Wins("mapred.job.tracker"), "" "A cluster's";
        "hadoop.job.ugi" Absent, "" "A cluster's";
        "mapreduce.map.memory.mb" Yields("mapred.job.map.memory.mb"), "" "Programs' memory is not limited";
        "mapreduce.reduce.memory.mb" Yields("mapred.job.reduce.memory.mb"), "" "The same";
        "mapreduce.map.java.opts" Wins("mapred.map.child.java.opts"), "" "There is no JVM";
        "mapreduce.reduce.java.opts" Yields("mapred.reduce.child.java.opts"), "" "The same";
        "mapreduce.map.speculative" Yields("mapred.map.tasks.speculative.execution"), "" "No task runs twice at once";
        "mapreduce.reduce.speculative" Yields("mapred.reduce.tasks.speculative.execution"), "" "The same";
        "mapreduce.job.reduce.slowstart.completedmaps" Yields("mapred.reduce.slowstart.completed.maps"), "" "Reducers start after the last map";
        "mapreduce.local.map.tasks.maximum" Absent, "" "See `pipemill.jobs`";
        "mapreduce.local.reduce.tasks.maximum" Absent, "" "The same";
        "mapreduce.task.io.sort.mb" Yields("io.sort.mb"), "" "See `pipemill.memory`";
        "mapreduce.task.io.sort.factor" Wins("io.sort.factor"), "" "The same";
        "mapreduce.map.output.compress" Yields("mapred.compress.map.output"), "" "Never shows in a result";
        "mapreduce.map.output.compress.codec" Wins("mapred.map.output.compression.codec"), "" "The same";
        "mapreduce.job.counters.max" Yields("mapreduce.job.counters.limit"), "" "See the limits below";
        "mapreduce.job.cache.symlink.create" Yields("mapred.create.symlink"), "" "Links are always made";
        "stream.minRecWrittenToEnableSkip_" Absent, "" "A program may always stop reading";
        "mapred.textoutputformat.ignoreseparator" Absent, "" "No TAB is added anyway";
        "stream.shipped.hadoopstreaming" Absent, "" "No TAB is added anyway";
    }
}
