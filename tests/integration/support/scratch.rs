//! A temporary directory that is removed even if no destructor runs: in a static, or after Ctrl-C.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

pub struct ScratchDir {
    dir: TempDir,
    /// Removes the directory when its input closes, which is when this process ends.
    janitor: Child,
}

impl ScratchDir {
    pub fn create() -> Self {
        let dir = TempDir::with_prefix("rillway-test-").expect("a temporary directory");
        let janitor = Command::new("sh")
            .args(["-c", r#"read -r _; rm -rf "$0""#])
            .arg(dir.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0) // out of the reach of Ctrl-C
            .spawn()
            .expect("sh starts");
        Self { dir, janitor }
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        let _ = self.janitor.kill();
        let _ = self.janitor.wait();
    }
}
