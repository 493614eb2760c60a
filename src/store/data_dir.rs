//! The server's own folder, which one process uses at a time.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use super::Store;
use crate::error::{Code, Result};

const OWNER_ONLY: u32 = 0o700;
const STICKY: u32 = 0o1000;

pub struct DataDir {
    pub whole: Store,
    /// Tables, views and jobs.
    pub catalog: Store,
    pub checkpoints: Store,
    pub savepoints: Store,
    /// The system releases it when the process ends, however that happens.
    _lock: Option<File>,
}

impl DataDir {
    /// Checkpoints and savepoints go to `checkpoint_url` if there is one.
    pub fn open(path: &Path, checkpoint_url: Option<&str>) -> Result<DataDir> {
        let failed = |cause: io::Error| {
            Code::External.with(format!("cannot use the data directory {}: {cause}", path.display()))
        };
        create_private(path).map_err(failed)?;
        let lock = File::open(path).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(cause) => failed(cause),
            TryLockError::WouldBlock => {
                let error =
                    Code::InUse.with(format!("the data directory {} is in use by another server", path.display()));
                error.hint("stop that one, or choose another --data-dir")
            }
        })?;
        // It may be a shared folder, or a volume of another user's. Those in it are private in any case.
        if lock.metadata().map_err(failed)?.permissions().mode() & STICKY == 0 {
            let _ = fs::set_permissions(path, Permissions::from_mode(OWNER_ONLY));
        }
        let own = Store::local(path)?;
        let shared = checkpoint_url.map_or_else(|| Ok(own.clone()), Store::open)?;
        let dir = DataDir { _lock: Some(lock), ..DataDir::over(&own, &shared) };
        for local in [&dir.catalog, &dir.checkpoints, &dir.savepoints].iter().filter_map(|store| store.local.as_ref()) {
            create_private(local)
                .map_err(|cause| Code::External.with(format!("cannot create {}: {cause}", local.display())))?;
        }
        Ok(dir)
    }

    /// One that is gone when it is dropped.
    pub fn in_memory() -> DataDir {
        DataDir::over(&Store::in_memory(), &Store::in_memory())
    }

    fn over(own: &Store, shared: &Store) -> DataDir {
        let (checkpoints, savepoints) = (shared.folder("checkpoints"), shared.folder("savepoints"));
        DataDir { whole: own.clone(), catalog: own.folder("catalog"), checkpoints, savepoints, _lock: None }
    }
}

fn create_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(path)
}
