//! The `blackhole` sink, which discards its rows.

use std::sync::Arc;

use super::{Connector, GiveUp, Layout, Sink, Writer};
use crate::change::Changes;
use crate::error::Result;
use crate::options::Options;

#[derive(Debug)]
pub struct Blackhole;

pub fn create(_: &Layout, _: &Options) -> Result<Arc<dyn Connector>> {
    Ok(Arc::new(Blackhole))
}

impl Connector for Blackhole {
    fn sink(self: Arc<Self>) -> Result<Arc<dyn Sink>> {
        Ok(self)
    }
}

impl Sink for Blackhole {
    fn takes_updates(&self) -> bool {
        true
    }

    fn open(&self, _: &[String], writers: usize) -> Result<Vec<Box<dyn Writer>>> {
        Ok((0..writers).map(|_| Box::new(Blackhole) as _).collect())
    }
}

impl Writer for Blackhole {
    fn write(&mut self, _: &Changes, _: GiveUp) -> Result<()> {
        Ok(())
    }
}
