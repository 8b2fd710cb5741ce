use std::io::{self, BufRead, Read, Write};

use pipemill_codecs::{Codec, DecodeOptions, Workers, read, write};

use crate::support::*;

#[test]
fn lines_written_one_by_one_are_read_back() {
    let (workers, raw) = (Workers::new(2), log(3 << 20));
    let encoding = fastest(Codec::Gzip, false);
    let mut archive = Vec::new();
    let mut encoder = write::Encoder::new(encoding, &workers, &mut archive);
    for line in raw.lines() {
        writeln!(encoder, "{}", line.unwrap()).unwrap();
    }
    drop(encoder);
    assert!(archive == encode(encoding, &raw));

    let decoder = read::Decoder::new(
        Codec::Gzip,
        DecodeOptions::default(),
        &workers,
        &archive[..],
    );
    assert!((decoder.lines().map(Result::unwrap)).eq(raw.lines().map(Result::unwrap)));
}

struct Broken;

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::from_raw_os_error(5))
    }
}

impl Write for Broken {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::Error::from_raw_os_error(28))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn errors_at_either_end_pass_through_and_stick() {
    let workers = Workers::new(2);
    for codec in Codec::ALL {
        let mut encoder = write::Encoder::new(fastest(codec, false), &workers, Broken);
        encoder.write_all(b"line\n").unwrap();
        assert_eq!(encoder.flush().unwrap_err().raw_os_error(), Some(28));
        assert!(encoder.write(b"more\n").is_err() && encoder.finish().is_err());

        let archive = encode(fastest(codec, false), &noise(1_200_000));
        let options = DecodeOptions {
            salvage: true,
            ..DecodeOptions::default()
        };
        let mut decoder = read::Decoder::new(codec, options, &workers, archive.chain(Broken));
        let error = decoder.read_to_end(&mut Vec::new()).unwrap_err();
        assert_eq!(error.raw_os_error(), Some(5), "{codec}");
        assert!(decoder.read(&mut [0]).is_err());
    }
}
