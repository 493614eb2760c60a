//! A savepoint: a copy of a checkpoint that stands alone, and that nothing removes.

use uuid::Uuid;

use super::state::Packer;
use super::{Folder, Manifest};
use crate::connector::Split;
use crate::error::{Code, Result};
use crate::runtime::Pipeline;
use crate::store::Store;

const MANIFEST: &str = "manifest";

/// All the output of `checkpoint` must be published.
pub async fn write_savepoint(checkpoint: Manifest, folder: &Folder, savepoint: &Store) -> Result<()> {
    let mut manifest = Manifest {
        statements: checkpoint.statements,
        sources: checkpoint.sources,
        operators: checkpoint.operators,
        ..Manifest::default()
    };
    // The query that starts from it says where it ends.
    manifest.sources.iter_mut().flat_map(|source| &mut source.splits).for_each(|split| split.end = Split::UNBOUNDED);
    copy_state(&mut manifest, &folder.data, Packer::new(savepoint, || Uuid::new_v4().simple().to_string(), None))
        .await?;
    savepoint.write_json(MANIFEST, &manifest).await
}

/// The savepoint as a new job's start, and where its files are. A job with a `folder` gets its own copy of them.
pub async fn read_savepoint(
    savepoint: &Store,
    pipeline: &Pipeline,
    folder: Option<&Folder>,
) -> Result<(Manifest, Store)> {
    if !savepoint.list().await?.iter().any(|name| name == MANIFEST) {
        let error = Code::UndefinedObject.with(format!("there is no savepoint at {}", savepoint.url()));
        return Err(error
            .hint("give the path that STOP JOB ... WITH SAVEPOINT returned; Flink's own savepoints cannot be read"));
    }
    let mut manifest = savepoint.read_json::<Manifest>(MANIFEST).await?.fitted_to(pipeline)?;
    let Some(folder) = folder else { return Ok((manifest, savepoint.clone())) };
    copy_state(&mut manifest, savepoint, Packer::new(&folder.data, || folder.new_file_name(), None)).await?;
    Ok((manifest, folder.data.clone()))
}

async fn copy_state(manifest: &mut Manifest, from: &Store, mut to: Packer<'_>) -> Result<()> {
    let segments: Vec<_> = manifest.operators.iter_mut().flat_map(|operator| &mut operator.chains).flatten().collect();
    for segment in segments {
        *segment = to.copy(from, std::slice::from_ref(segment)).await?;
    }
    to.flush().await
}
