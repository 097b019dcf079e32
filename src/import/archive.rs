//! The files inside a tar or zip archive.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;
use std::sync::mpsc;

use anyhow::{Context, bail, ensure};
use zip::ZipArchive;

use super::table::MissingHeader;
use super::{Input, workbook};

const MAX_ZIP_BYTES: u64 = 8 << 30;
const MAX_ZIP_MEMBERS: usize = 100_000;

/// Passes the members of an archive to the thread that reads them. A member borrows its archive, so its bytes go
/// through a pipe.
pub(super) struct MemberSender(mpsc::SyncSender<(String, io::PipeReader)>);

impl MemberSender {
    /// Calls `write` with the pipe of the member `name`. Returns false if no further member is needed.
    pub fn send(&self, name: String, write: impl FnOnce(io::PipeWriter) -> io::Result<()>) -> io::Result<bool> {
        let (member, pipe) = io::pipe()?;
        if self.0.send((name, member)).is_err() {
            return Ok(false);
        }
        match write(pipe) {
            // A broken pipe means that the reader stopped early, which is not an error.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(true),
        }
    }

    /// Sends a file of `size` bytes, unless it is empty or hidden. macOS adds a hidden file beside each real one.
    fn send_file(&self, path: &Path, size: u64, content: impl Read) -> io::Result<bool> {
        if size == 0 || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
            return Ok(true);
        }
        self.send(path.display().to_string(), |mut pipe| {
            let is_whole = io::copy(&mut content.take(size + 1), &mut pipe)? == size;
            is_whole.ok_or_else(|| io::Error::other("it is cut off, or a size in it is wrong"))
        })
    }
}

impl Input {
    /// Calls `read` with this input, or with each file in it if it is an archive. A workbook's sheets are read as CSV.
    pub fn for_each_file(self, mut read: impl FnMut(Self) -> anyhow::Result<()>) -> anyhow::Result<()> {
        self.unpack(false, &mut read)
    }

    fn unpack(mut self, is_member: bool, read: &mut dyn FnMut(Self) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let (name, head) = (self.name.clone(), self.peek(263)?);
        if !is_member && matches!(head.get(257..), Some(b"ustar\0" | b"ustar ")) {
            return read_members(
                &name,
                |sender| send_tar_members(self.reader, sender),
                |member| member.unpack(true, read),
            );
        } else if !head.starts_with(b"PK\x03\x04") {
            return read(self);
        }
        let mut archive = open_zip(self.reader).with_context(|| format!("cannot unpack {name}"))?;
        if archive.index_for_name(workbook::MAIN_PART).is_some() {
            workbook::check_size(&mut archive).with_context(|| format!("cannot read {name}"))?;
            return read_sheets(&name, archive.into_inner(), read);
        }
        ensure!(
            archive.index_for_name("content.xml").is_none(),
            "{name} is an OpenDocument file. Save it as .xlsx or CSV"
        );
        ensure!(!is_member, "{name} is an archive inside an archive. Unpack it first");
        read_members(&name, |sender| send_zip_members(archive, sender), |member| member.unpack(true, read))
    }
}

/// Runs `unpack` on another thread, and calls `read` with each member that it sends.
fn read_members(
    archive_name: &str,
    unpack: impl FnOnce(&MemberSender) -> anyhow::Result<()> + Send,
    mut read: impl FnMut(Input) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (sender, members) = mpsc::sync_channel(0);
    std::thread::scope(|scope| {
        let unpacking = scope.spawn(move || unpack(&MemberSender(sender)));
        let outcome = members
            .into_iter()
            .try_for_each(|(name, member)| read(Input::new(&format!("{name} in {archive_name}"), member)?));
        // A corrupt archive takes precedence, since it causes any error that `read` returned.
        unpacking.join().expect("unpacking does not panic").with_context(|| format!("cannot unpack {archive_name}"))?;
        outcome
    })
}

/// Skips the sheets that hold something else, such as a report's parameters. Fails if all do.
fn read_sheets(
    name: &str,
    file: BufReader<File>,
    read: &mut dyn FnMut(Input) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (mut mismatches, mut read_count) = (Vec::new(), 0);
    let read_sheet = |sheet| {
        match read(sheet).map_err(anyhow::Error::downcast::<MissingHeader>) {
            Ok(()) => read_count += 1,
            Err(mismatch) => mismatches.push(mismatch?.to_string()),
        }
        Ok(())
    };
    read_members(name, |sender| workbook::send_sheets(file, sender), read_sheet)?;
    match &mismatches[..] {
        _ if read_count > 0 => Ok(()),
        [] => bail!("{name} has no visible sheet"),
        _ => bail!("{}", mismatches[..mismatches.len().min(5)].join("\n")),
    }
}

fn send_tar_members(archive: impl Read, sender: &MemberSender) -> anyhow::Result<()> {
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        let path = entry.path()?.into_owned();
        if entry.header().entry_type().is_file() && !sender.send_file(&path, entry.size(), entry)? {
            break;
        }
    }
    Ok(())
}

/// A zip archive has its directory at the end, so it is first copied to a temporary file that has no name.
fn open_zip(content: impl Read) -> anyhow::Result<ZipArchive<BufReader<File>>> {
    const TOO_LARGE: &str = "it is over the limit of 8 GiB or 100,000 files. Unpack it, and import its files";
    let mut file = tempfile::tempfile()?;
    ensure!(io::copy(&mut content.take(MAX_ZIP_BYTES + 1), &mut file)? <= MAX_ZIP_BYTES, TOO_LARGE);
    file.rewind()?;
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    ensure!(archive.len() <= MAX_ZIP_MEMBERS, TOO_LARGE);
    ensure!(sum_member_sizes(&mut archive)? <= MAX_ZIP_BYTES, TOO_LARGE);
    Ok(archive)
}

/// Returns the unpacked size that the archive's directory states.
pub(super) fn sum_member_sizes(archive: &mut ZipArchive<impl Read + Seek>) -> anyhow::Result<u64> {
    (0..archive.len()).try_fold(0u64, |sum, index| Ok(sum.saturating_add(archive.by_index_raw(index)?.size())))
}

fn send_zip_members(mut archive: ZipArchive<impl Read + Seek>, sender: &MemberSender) -> anyhow::Result<()> {
    for index in 0..archive.len() {
        let member = archive.by_index(index)?;
        if !sender.send_file(Path::new(&member.name()?.into_owned()), member.size(), member)? {
            break;
        }
    }
    Ok(())
}
