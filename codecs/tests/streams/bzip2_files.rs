use std::fs;
use std::path::Path;

use pipemill_codecs::{Codec, DecodeOptions, Workers};

use crate::support::*;

#[test]
#[ignore = "needs ../shared/bzip2-files"]
fn public_files_give_the_expected_results() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/bzip2-files");
    let table = fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let (one_lane, eight_lanes) = (Workers::new(1), Workers::new(8));
    assert!(table.lines().count() > 1);
    for row in table.lines().skip(1) {
        let fields: Vec<&str> = row.split('\t').collect();
        let archive = fs::read(folder.join(fields[0])).unwrap();
        let run = |workers, salvage, piece_bytes| {
            let options = DecodeOptions {
                salvage,
                ..DecodeOptions::default()
            };
            decode_on(workers, Codec::Bzip2, options, &archive, piece_bytes)
        };
        let first = run(&one_lane, false, WHOLE);
        assert_eq!(
            first.error.is_none(),
            fields[1] == "ok",
            "{row}: {:?}",
            first.error
        );
        for (workers, piece_bytes) in [
            (&one_lane, 1),
            (&eight_lanes, WHOLE),
            (&eight_lanes, 20_001),
        ] {
            let other = run(workers, false, piece_bytes);
            assert!(
                other.output == first.output && other.error == first.error,
                "{row}"
            );
        }
        let salvaged = run(&eight_lanes, true, WHOLE);
        match first.error {
            None => {
                assert!(
                    filter("sha256sum", &first.output).starts_with(fields[2].as_bytes()),
                    "{row}"
                );
                assert_eq!(Codec::detect(&archive), Some(Codec::Bzip2), "{row}");
                assert!(
                    salvaged.output == first.output && salvaged.notes == first.notes,
                    "{row}"
                );
            }
            Some(error) => {
                let is_salvaged = salvaged.error.is_none() && !salvaged.notes.is_empty();
                assert_eq!(is_salvaged, error.can_salvage(), "{row}");
            }
        }
    }
}
