//! The flags that say what SQL may reach.

use clap::Args;

use crate::error::Result;
use crate::permits::{Permits, Secret};
use crate::store::{DataDir, Store};

#[derive(Args)]
pub struct Reach {
    /// Keeps filesystem tables inside this folder or s3:// URL. It may be repeated [default: anywhere]
    #[arg(long, env = "RILLWAY_FILES_ROOT", value_name = "DIR", value_delimiter = ',')]
    files_root: Vec<String>,
    /// Lets a table send ${env:VARIABLE} to this host. It may be repeated
    #[arg(long, env = "RILLWAY_SECRET", value_name = "VARIABLE@HOST", value_delimiter = ',')]
    secret: Vec<Secret>,
}

impl Reach {
    pub fn permits(&self, dir: &DataDir) -> Result<Permits> {
        Ok(Permits {
            closed: [&dir.whole, &dir.checkpoints, &dir.savepoints]
                .iter()
                .map(|own| own.location(""))
                .collect::<Result<_>>()?,
            roots: self.files_root.iter().map(|root| Store::open(root)?.location("")).collect::<Result<_>>()?,
            secrets: self.secret.clone(),
        })
    }
}
