//! `-r aggregate`. The fixed results are those that Apache Hadoop gave.

use crate::support::{Ran, Sandbox, log_lines};

fn aggregate(lines: impl AsRef<[u8]>, options: &str) -> Ran {
    Sandbox::new()
        .write("in", lines)
        .bash(&format!("pipemill run -r aggregate {options} in"))
}

#[test]
fn a_word_count_equals_sort_and_uniq() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", log_lines(1, 1_500_000))
        .write("words.awk", r#"{ for (i = 1; i <= NF; i++) print "LongValueSum:" $i "\t1"; print "LongValueSum:" $1 $2 $3 $5 $4 "\t1" }"#);
    let pipeline = r#"awk -f words.awk in | cut -f1 | cut -d: -f2 | sort | uniq -c | awk '{ print $2 "\t" $1 }'"#;
    let expected = sandbox.bash(pipeline);
    for options in [
        "",
        "--memory 32M --chunk-size 400K",
        "--unordered",
        "--partitions 5 | sort",
    ] {
        let script = format!("pipemill run -m 'awk -f words.awk' -r aggregate in {options}");
        sandbox.bash(&script).prints(expected.succeeds());
    }
}

#[test]
fn every_function_gives_hadoops_result() {
    for (lines, expected) in [
        (
            "LongValueSum:a\t+5\nLongValueMin:m\t3\nLongValueMax:z\t-7\nLongValueSum:a\t-007\nLongValueMin:m\t-12\nLongValueMax:z\t-30\n",
            "z\t-7\nm\t-12\na\t-2\n",
        ),
        (
            "LongValueSum:12:30\t1\nlongvaluesum:12:30\t10\nLongValueSum:12:30\t2\nLongValueSum:\t4\n",
            "\t4\n12:30\t3\n12:30\t10\n",
        ),
        (
            "DoubleValueSum:b\t0.1\nDoubleValueSum:b\t0.2\nDoubleValueSum:i\t-0.0\nDoubleValueSum:k\t-Infinity\n",
            "b\t0.30000000000000004\ni\t0.0\nk\t-Infinity\n",
        ),
        (
            "StringValueMax:u\t～\nStringValueMax:u\t😀\nStringValueMin:t\tb\tx\nStringValueMin:t\tb\ta\n",
            "u\t～\nt\tb\ta\n",
        ),
        (
            "UniqValueCount:q\tu1\nUniqValueCount:q\nUniqValueCount:q\tu1\n",
            "q\t2\n",
        ),
        (
            "ValueHistogram:h\ta\nValueHistogram:h\ta\nValueHistogram:h\tb\t5\nValueHistogram:h\tc\nValueHistogram:h\td\t10\nValueHistogram:h\tb\t2\n",
            "h\t4\t1\t7\t10\t5.0\t3.6742346141747673\n",
        ),
        ("", ""),
    ] {
        aggregate(lines, "").prints(expected);
        aggregate(
            format!("\u{FEFF}{}", lines.replace('\n', "\r\n")),
            "--chunk-size 1",
        )
        .prints(expected);
    }
    aggregate(b"LongValueSum:\xB1\n,1\0LongValueSum:\xB1\n,2", "-z -t,").prints(b"\xB1\n,3\0");
}

#[test]
fn sums_do_not_depend_on_the_chunks() {
    let doubles = "DoubleValueSum:d\t0.1\n".repeat(10);
    let longs = format!(
        "LongValueSum:l\t{0}\nLongValueSum:l\t{0}\nLongValueSum:l\t-{0}\n",
        i64::MAX
    );
    for options in ["", "--chunk-size 1", "--chunk-size 50"] {
        aggregate([&*doubles, &longs].concat(), options)
            .prints(format!("d\t1.0\nl\t{}\n", i64::MAX));
    }
}

#[test]
fn a_bad_line_or_an_overflow_is_an_error() {
    for line in [
        "LongValueSum:a\t1.0",
        "LongValueSum:a",
        "LongValueMax:a\t9223372036854775808",
        "DoubleValueSum:a\tinf",
        "ValueHistogram:a\tb\tc",
        "Sum:a\t1",
        "LongValueSum\t1",
        "",
    ] {
        let ran = aggregate(format!("LongValueSum:a\t1\n{line}\n"), "");
        ran.exits(1)
            .says(&format!("the line `{line}`, which is line 2 "))
            .says("mapper on in");
    }
    aggregate(
        format!("LongValueSum:big\t{}\nLongValueSum:big\t1\n", i64::MAX),
        "",
    )
    .exits(1)
    .says("`LongValueSum:big` is 9223372036854775808, which overflows");
}
