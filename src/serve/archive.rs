//! Keeping each stream as it arrives, as a file that `recon` and `send` read.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::io::mrd::stream::{EXTENSION, Message};
use crate::{Error, Result};

/// Makes the folder, and checks that it can be written.
pub(super) fn prepare(folder: &Path) -> Result<()> {
    let trial = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    trial.map(drop).map_err(|cause| Error::io("write into", folder, cause.kind()))
}

/// The file of one stream. Its name says that it is incomplete until the client closes, and holds nothing of the client's.
pub(super) struct Archive {
    file: BufWriter<File>,
    path: PathBuf,
    complete: PathBuf,
}

impl Archive {
    pub(super) fn create(folder: &Path, number: u64) -> Result<Self> {
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        // Servers may share a folder.
        let stem = format!("scan-{seconds}-{}-{number}", std::process::id());
        let [path, complete] =
            [".incomplete", ""].map(|state| folder.join(format!("{stem}{state}{EXTENSION}")));
        let mut options = File::options();
        // It holds the patient's data.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options
            .write(true)
            .create_new(true)
            .open(&path)
            .map_err(|cause| Error::io("write", &path, cause))?;
        Ok(Self { file: BufWriter::new(file), path, complete })
    }

    /// Each message goes to the system at once, so that not even a crash of the server loses it.
    pub(super) fn keep(&mut self, message: &Message) -> Result<()> {
        self.write(message).map_err(|cause| Error::io("write", &self.path, cause))
    }

    fn write(&mut self, message: &Message) -> io::Result<()> {
        message.write(&mut self.file)?;
        self.file.flush()?;
        if let Message::Close = message {
            fs::rename(&self.path, &self.complete)?;
            self.path.clone_from(&self.complete);
        }
        Ok(())
    }

    /// Waits for the disk, and returns the file's name.
    pub(super) fn finish(self) -> Result<PathBuf> {
        self.file.get_ref().sync_all().map_err(|cause| Error::io("write", &self.path, cause))?;
        Ok(self.path)
    }
}
