//! What the server's operator lets SQL reach: which files, and which secrets for which hosts.

use std::path::{Component, Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use crate::error::{Code, Result};

static PERMITS: OnceLock<Permits> = OnceLock::new();

#[derive(Debug, Default)]
pub struct Permits {
    /// The server's own folders.
    pub closed: Vec<Location>,
    /// With none, all else is open.
    pub roots: Vec<Location>,
    pub secrets: Vec<Secret>,
}

/// A local path without links, or `s3:/bucket/path`. One holds another if it is its start.
#[derive(Debug, Clone)]
pub struct Location(PathBuf);

/// An environment variable, and a host to which it may be sent.
#[derive(Debug, Clone)]
pub struct Secret {
    variable: String,
    host: String,
}

impl Location {
    /// The path need not exist.
    pub fn local(path: &Path) -> Result<Location> {
        let unusable = |cause| Code::InvalidOption.with(format!("cannot use {}: {cause}", path.display()));
        let mut resolved = PathBuf::new();
        for part in std::path::absolute(path).map_err(unusable)?.components() {
            if part == Component::ParentDir {
                resolved.pop();
                continue;
            }
            resolved.push(part);
            if resolved.is_symlink() {
                resolved = resolved.canonicalize().map_err(unusable)?;
            }
        }
        Ok(Location(resolved))
    }

    pub fn s3(bucket: &str, path: &str) -> Location {
        Location(format!("s3:/{bucket}/{path}").into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Refuses what is the server's own.
    pub fn check_is_not_closed(&self) -> Result<()> {
        match Permits::get().closed.iter().any(|closed| self.0.starts_with(&closed.0)) {
            true => Err(Code::Forbidden.with(format!("{} is among the server's own files", self.0.display()))),
            false => Ok(()),
        }
    }

    /// Refuses what no table may read or write.
    pub fn check(&self) -> Result<()> {
        let roots = &Permits::get().roots;
        if !roots.is_empty() && !roots.iter().any(|root| self.0.starts_with(&root.0)) {
            return Err(Code::Forbidden.with(format!("{} is outside the server's --files-root", self.0.display())));
        }
        self.check_is_not_closed()
    }
}

impl std::str::FromStr for Secret {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('@').filter(|(variable, host)| !variable.is_empty() && !host.is_empty());
        let (variable, host) = parts.ok_or("expected VARIABLE@HOST or VARIABLE@HOST:PORT")?;
        Ok(Secret { variable: variable.to_owned(), host: host.to_lowercase() })
    }
}

impl Permits {
    /// Only the first call counts.
    pub fn install(self) {
        let _ = PERMITS.set(self);
    }

    fn get() -> &'static Permits {
        PERMITS.get_or_init(Permits::default)
    }

    fn allows(&self, variable: &str, address: &str) -> bool {
        let address = address.to_lowercase();
        let host = address.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map(|(host, _)| host);
        self.secrets.iter().any(|own| own.variable == variable && (own.host == address || Some(&*own.host) == host))
    }
}

/// Puts the variable's value in place of each `${env:NAME}` in a secret that is to be sent to `addresses`.
pub fn reveal(secret: &str, addresses: &[&str]) -> Result<String> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{env:(\w+)\}").expect("a valid pattern"));
    let (mut revealed, mut end) = (String::new(), 0);
    for found in REFERENCE.captures_iter(secret) {
        let (whole, variable) = (found.get_match(), &found[1]);
        let mut addresses = addresses.iter().copied().chain(addresses.is_empty().then_some("no host"));
        if let Some(address) = addresses.find(|address| !Permits::get().allows(variable, address)) {
            return Err(Code::Forbidden
                .with(format!("the variable {variable} may not be sent to {address}"))
                .hint(format!("the server's operator can allow that with --secret {variable}@HOST")));
        }
        let unset = |_| Code::InvalidOption.with(format!("the server has no variable {variable}"));
        revealed.extend([&secret[end..whole.start()], &std::env::var(variable).map_err(unset)?]);
        end = whole.end();
    }
    Ok(revealed + &secret[end..])
}
