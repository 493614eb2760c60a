//! Finds rows by their keys: a batch's in one query, but for those that are cached.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, RecordBatch, StructArray};
use hashbrown::HashMap;
use parking_lot::Mutex;
use rillway_udfs::Type;
use tokio_postgres::{Client, Statement};

use super::JdbcTable;
use super::options::*;
use super::statements::{Sent, array, object};
use crate::change::Changes;
use crate::connector::Lookup;
use crate::error::{Code, Error, Result};
use crate::options::Options;

#[derive(Debug)]
pub struct CacheOptions {
    rows: usize,
    ttl: Duration,
    keeps_misses: bool,
}

impl CacheOptions {
    pub fn read(options: &Options) -> Result<Option<Self>> {
        let is_on = options.get(&HAS_CACHE)?.unwrap_or(options.text(OLD_CACHE_ROWS).is_some());
        let (rows, ttl) = (options.require(&CACHE_ROWS)? as usize, options.get(&CACHE_TIME)?.unwrap_or(Duration::MAX));
        let keeps_misses = options.require(&CACHES_MISSES)?;
        Ok(is_on.then_some(CacheOptions { rows, ttl, keeps_misses }))
    }
}

/// A row as JSON, if the key has one.
type Found = Option<Arc<str>>;

pub struct JdbcLookup {
    table: Arc<JdbcTable>,
    key: Vec<(String, Type)>,
    /// The connections that no thread is using.
    idle: Mutex<Vec<(Client, Statement)>>,
    /// By the key's JSON.
    cache: Mutex<HashMap<Vec<u8>, (Found, Instant)>>,
}

impl JdbcLookup {
    pub fn new(table: &Arc<JdbcTable>, key: &[usize]) -> Self {
        JdbcLookup { table: table.clone(), key: table.columns(key), idle: Mutex::default(), cache: Mutex::default() }
    }

    fn connect(&self) -> Result<(Client, Statement)> {
        let (table, client) = (&self.table, self.table.database.connect(true)?);
        let (keys, row) = (Sent::new(table, &client, &self.key, 1)?, object(&table.layout.columns));
        let matches = format!("SELECT {row} AS object FROM {} AS t WHERE {} LIMIT 2", table.name, keys.equality());
        let sql = format!("SELECT r.\"$n\", found.object FROM {}, LATERAL ({matches}) AS found", keys.relation);
        table.database.wait(client.prepare(&sql)).map(|statement| (client, statement))
    }

    fn query(&self, keys: &[&[u8]]) -> Result<Vec<Found>> {
        let idle = self.idle.lock().pop().filter(|(client, _)| !client.is_closed());
        let (client, statement) = idle.map_or_else(|| self.connect(), Ok)?;
        let rows = self.table.database.wait(client.query(&statement, &[&array(keys.iter().copied())]))?;
        self.idle.lock().push((client, statement));
        let mut found = vec![None; keys.len()];
        for row in rows {
            let at = row.get::<_, i64>(0) as usize - 1;
            if found[at].replace(row.get::<_, &str>(1).into()).is_some() {
                let key = String::from_utf8_lossy(keys[at]);
                return Err(Error::unsupported("a lookup that finds several rows")
                    .detail(format!("{} has them for {key}", self.table.name)));
            }
        }
        Ok(found)
    }

    fn resolve<'a>(&self, keys: impl Iterator<Item = &'a [u8]>) -> Result<HashMap<&'a [u8], Found>> {
        let (mut found, mut missing, now) = (HashMap::new(), Vec::new(), Instant::now());
        let (options, cache) = (self.table.cache.as_ref(), self.cache.lock());
        for key in keys {
            found.entry(key).or_insert_with(|| {
                let cached = cache.get(key).filter(|(_, since)| options.is_some_and(|own| now - *since < own.ttl));
                missing.extend(cached.is_none().then_some(key));
                cached.and_then(|(row, _)| row.clone())
            });
        }
        drop(cache);
        let rows = if missing.is_empty() { Vec::new() } else { self.query(&missing)? };
        let mut cache = self.cache.lock();
        for (key, row) in missing.into_iter().zip(rows) {
            if let Some(own) = options.filter(|own| row.is_some() || own.keeps_misses) {
                if cache.len() >= own.rows && !cache.contains_key(key) {
                    cache.clear();
                }
                cache.insert(key.to_vec(), (row.clone(), now));
            }
            found.insert(key, row);
        }
        Ok(found)
    }
}

impl Lookup for JdbcLookup {
    fn find(&self, keys: &RecordBatch) -> Result<ArrayRef> {
        let table = &self.table;
        let keys = table.json.encoder(&self.key)?.encode(&Changes::inserts(keys.clone()))?;
        let (found, mut decoder) = (self.resolve(keys.iter().flatten())?, table.decoder(table.layout.columns.clone())?);
        keys.iter().flatten().try_for_each(|key| table.decode(&mut *decoder, found[key].as_deref().unwrap_or("{}")))?;
        let fields = table.layout.columns.iter().map(|(name, of)| of.field(name)).collect();
        let rows = StructArray::try_new(fields, decoder.finish()?.columns, None);
        Ok(Arc::new(rows.map_err(|cause| Code::Internal.with(cause.to_string()))?))
    }
}
