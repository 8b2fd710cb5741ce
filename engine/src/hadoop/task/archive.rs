//! Unpacks a shipped archive. No entry can write outside the archive's folder, by its own name or
//! through a link that an earlier entry made.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pipemill_codecs::{Codec, DecodeOptions, Workers, read};

use crate::error::{Doing, Result};
use crate::{Control, Resources};

/// Leaves the owner free to fill a folder that the archive calls read-only.
const FOLDER_MODE: u32 = 0o755;

#[derive(Clone, Copy)]
pub enum Archive {
    Tar,
    GzippedTar,
    Zip,
}

impl Archive {
    /// Hadoop goes by the name, and unpacks no other kinds.
    pub fn named(path: &Path) -> Option<Self> {
        let name = path.file_name()?.as_bytes().to_ascii_lowercase();
        let kinds = [
            (".tar", Self::Tar),
            (".tar.gz", Self::GzippedTar),
            (".tgz", Self::GzippedTar),
            (".zip", Self::Zip),
            (".jar", Self::Zip),
        ];
        kinds
            .into_iter()
            .find(|(suffix, _)| name.ends_with(suffix.as_bytes()))
            .map(|(_, kind)| kind)
    }

    pub fn unpack(
        self,
        source: &Path,
        folder: &Path,
        resources: &Resources,
        control: &Control,
    ) -> Result<()> {
        let file = File::open(source).doing("open", source)?;
        fs::create_dir(folder).doing("create", folder)?;
        let unpacked = match self {
            Self::Tar => unpack_tar(BufReader::new(file), folder, control),
            Self::GzippedTar => {
                let workers = Workers::new(resources.jobs());
                unpack_tar(
                    read::Decoder::new(Codec::Gzip, DecodeOptions::default(), &workers, file),
                    folder,
                    control,
                )
            }
            Self::Zip => unpack_zip(file, folder, control),
        };
        control.cancel.check()?;
        unpacked.map_err(with_causes).doing("unpack", source)
    }
}

/// The tar crate keeps the system's answer behind its own words.
fn with_causes(error: io::Error) -> io::Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        error.source()
    });
    io::Error::other(
        causes
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": "),
    )
}

fn escapes(name: &Path) -> io::Error {
    io::Error::other(format!(
        "its entry {} leads outside its folder",
        name.display()
    ))
}

fn unpack_tar(reader: impl Read, folder: &Path, control: &Control) -> io::Result<()> {
    let mut archive = tar::Archive::new(reader);
    for entry in archive.entries()? {
        control.cancel.check()?;
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        if !entry.unpack_in(folder)? {
            return Err(escapes(&name));
        }
        let path = folder
            .join(name.strip_prefix("/").unwrap_or(&name))
            .components()
            .collect::<std::path::PathBuf>();
        if path
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_dir())
        {
            fs::set_permissions(
                path,
                std::os::unix::fs::PermissionsExt::from_mode(FOLDER_MODE),
            )?;
        }
    }
    // The checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}

/// As in Hadoop, a zip file has no links: each becomes a file.
fn unpack_zip(file: File, folder: &Path, control: &Control) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file))?;
    for index in 0..archive.len() {
        control.cancel.check()?;
        let mut entry = archive.by_index(index)?;
        let name = entry.enclosed_name();
        let path =
            folder.join(name.ok_or_else(|| {
                escapes(Path::new(std::ffi::OsStr::from_bytes(entry.name_raw())))
            })?);
        if entry.is_dir() {
            fs::create_dir_all(path)?;
        } else {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            io::copy(&mut entry, &mut File::create(path)?)?;
        }
    }
    Ok(())
}
